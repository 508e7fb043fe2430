package programtest

import (
	"strings"
	"sync"
)

// Transcript is what a program has printed or logged so far. A test may read it while the program writes.
type Transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (s *Transcript) Write(data []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.Write(data)
}

func (s *Transcript) String() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.text.String()
}
