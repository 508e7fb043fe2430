package jobserver

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"time"

	"github.com/penstock-go/penstock/runners/flink/internal/jobserver/jvm"
)

const (
	mainClass    = "org.apache.beam.runners.flink.FlinkJobServerDriver"
	startTimeout = 3 * time.Minute
)

// The server picks its own port, so that nobody can take it first, and says
// which in its log. Without a logging back end it would never say.
var readyLine = regexp.MustCompile(`JobService started on \S+:(\d+)|SLF4J.*no-operation`)

// StartOptions configures a job server. Only Classpath is required.
type StartOptions struct {
	// Classpath comes from Fetch.
	Classpath Classpath
	// Java is the java executable. It defaults to the one in JAVA_HOME, or else on the PATH.
	Java string
	// JVMFlags override the defaults, which favour start-up time over peak
	// speed; -XX:TieredStopAtLevel=4 does the opposite.
	JVMFlags []string
	// FlinkMaster is the host:port of a Flink cluster's REST API. If it is
	// empty, each job runs on a cluster embedded in the job server.
	FlinkMaster string
	// ConfDir is a folder with Flink's config.yaml, applied to every job.
	ConfDir string
	// Config holds Flink settings that override those of ConfDir, which override Defaults.
	Defaults, Config map[string]string
	// LogFile is overwritten with the server's output. It defaults to a
	// temporary file, which Close removes unless the server died.
	LogFile string
}

// Server is a running job server. Ctrl-C in a terminal does not reach it, so
// the caller can still cancel a job, and it never outlives the calling process.
type Server struct {
	process  *jvm.Process
	endpoint string
	dir      string
	log      string
	ownsLog  bool
}

// Start starts a job server that listens on loopback only and waits until it
// accepts jobs. The context bounds that wait, not the server's life.
func Start(ctx context.Context, opts StartOptions) (*Server, error) {
	java, err := jvm.Find(ctx, opts.Java)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "penstock-flink-")
	if err != nil {
		return nil, fmt.Errorf("start the Flink job server: %w", err)
	}
	s := &Server{dir: dir, log: cmp.Or(opts.LogFile, dir+".log"), ownsLog: opts.LogFile == ""}
	if err := s.launch(java, opts); err != nil {
		_ = os.RemoveAll(dir)
		return nil, err
	}
	if err := s.awaitReady(ctx); err != nil {
		s.ownsLog = false // the error points to it
		_ = s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Server) launch(java jvm.Java, opts StartOptions) (err error) {
	loopbackJar := filepath.Join(s.dir, "loopback.jar")
	if err := writeLoopbackJar(loopbackJar, opts.Classpath); err != nil {
		return fmt.Errorf("start the Flink job server: %w", err)
	}
	if err := writeFlinkConfig(s.dir, opts); err != nil {
		return fmt.Errorf("start the Flink job server: %w", err)
	}
	s.process, err = java.Start(jvm.Program{
		Name:      "the Flink job server",
		Classpath: slices.Concat([]string{loopbackJar}, opts.Classpath),
		Flags:     opts.JVMFlags,
		Main:      mainClass,
		Args: []string{
			"--job-port=0", "--artifact-port=0",
			"--expansion-port=-1", // off: it serves only cross-language transforms
			// The parser refuses --name=value when the value has a space.
			"--artifacts-dir", filepath.Join(s.dir, "artifacts"),
			"--flink-conf-dir", s.dir,
			"--flink-master", cmp.Or(opts.FlinkMaster, "[local]"),
		},
		Dir: s.dir,
		Log: s.log,
	})
	return err
}

func (s *Server) awaitReady(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	match, err := s.process.AwaitLine(ctx, readyLine)
	if err != nil {
		return err
	}
	if match[1] == "" {
		return errors.New("the Flink job server's jars lack a logging back end: add slf4j-simple")
	}
	s.endpoint = net.JoinHostPort("127.0.0.1", match[1])
	return nil
}

// Endpoint returns the host:port of Beam's job service.
func (s *Server) Endpoint() string { return s.endpoint }

// LogFile returns the path of the log, which also holds what workers log through Beam.
func (s *Server) LogFile() string { return s.log }

// Done is closed once the server has ended.
func (s *Server) Done() <-chan struct{} { return s.process.Done() }

// Err says in one line why the server died and where its log is. It is nil
// while the server runs and if Close ended it.
func (s *Server) Err() error { return s.process.Err() }

// Close kills the server, with the jobs of its embedded cluster and the workers
// it started, and removes its temporary files. Jobs on a FlinkMaster run on.
// It is safe to repeat.
func (s *Server) Close() error {
	s.process.Stop()
	err := os.RemoveAll(s.dir)
	if s.ownsLog && s.Err() == nil {
		err = errors.Join(err, os.RemoveAll(s.log))
	}
	return err
}
