// Package browsertest drives a headless Chromium, through ChromeDriver and the WebDriver protocol.
package browsertest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"io"
	"net/http"
	"os"
	"os/exec"
	"regexp"
	"testing"
)

// Browser is one window.
type Browser struct {
	t       *testing.T
	session string
}

var started = regexp.MustCompile(`started successfully on port (\d+)`)

// Start opens a window until the test ends, or skips the test.
func Start(t *testing.T) *Browser {
	chromium, noBrowser := exec.LookPath("chromium")
	driver, noDriver := exec.LookPath("chromedriver")
	if noBrowser != nil || noDriver != nil {
		t.Skip("needs the programs chromium and chromedriver")
	}
	b, profile, cmd := &Browser{t: t}, t.TempDir(), exec.Command(driver, "--port=0")
	stdout, err := cmd.StdoutPipe()
	b.must(err)
	b.must(cmd.Start())
	t.Cleanup(func() {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	})
	for lines := bufio.NewScanner(stdout); b.session == "" && lines.Scan(); {
		if port := started.FindStringSubmatch(lines.Text()); port != nil {
			b.session = "http://127.0.0.1:" + port[1] + "/session"
		}
	}
	go func() { _, _ = io.Copy(io.Discard, stdout) }()
	args := []string{
		"--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync",
		"--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--no-proxy-server", "--user-data-dir=" + profile, "--window-size=1400,1000",
	}
	if os.Geteuid() == 0 {
		args = append(args, "--no-sandbox") // It does not start otherwise.
	}
	b.session += "/" + call[struct{ SessionID string }](b, http.MethodPost, "", object{"capabilities": object{"alwaysMatch": object{
		"goog:chromeOptions": object{"binary": chromium, "args": args}, "goog:loggingPrefs": object{"browser": "SEVERE"},
	}}}).SessionID
	t.Cleanup(func() { call[any](b, http.MethodDelete, "", object{}) })
	return b
}

type object = map[string]any

func (b *Browser) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func call[T any](b *Browser, method, path string, arguments object) T {
	b.t.Helper()
	body, err := json.Marshal(arguments)
	b.must(err)
	request, err := http.NewRequest(method, b.session+path, bytes.NewReader(body))
	b.must(err)
	response, err := http.DefaultClient.Do(request)
	b.must(err)
	defer response.Body.Close() //nolint:errcheck // It was only read.
	body, err = io.ReadAll(response.Body)
	var answer struct{ Value T }
	if err != nil || response.StatusCode != http.StatusOK || json.Unmarshal(body, &answer) != nil {
		b.t.Fatalf("%s %s gives %s: %.500s", method, path, response.Status, body)
	}
	return answer.Value
}

// Open loads a page.
func (b *Browser) Open(url string) { call[any](b, http.MethodPost, "/url", object{"url": url}) }

// Texts returns the text of each visible element that a selector finds.
func (b *Browser) Texts(selector string) []string {
	const script = "return [...document.querySelectorAll(arguments[0])].filter(e => e.checkVisibility()).map(e => e.innerText ?? '')"
	return call[[]string](b, http.MethodPost, "/execute/sync", object{"script": script, "args": []string{selector}})
}

// Click clicks the first element that a selector finds.
func (b *Browser) Click(selector string) {
	call[any](b, http.MethodPost, "/execute/sync", object{"script": "document.querySelector(arguments[0]).click()", "args": []string{selector}})
}

// Errors returns what the console has had since the last call, such as exceptions and requests that were refused.
func (b *Browser) Errors() []struct{ Message string } {
	return call[[]struct{ Message string }](b, http.MethodPost, "/se/log", object{"type": "browser"})
}
