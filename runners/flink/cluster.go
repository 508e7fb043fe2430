package flink

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/penstock-go/penstock/internal/remote/backoff"
	"github.com/penstock-go/penstock/internal/remote/stall"
	"github.com/penstock-go/penstock/sdk"
	"github.com/penstock-go/penstock/sdk/driver"
)

const (
	pollEvery      = 200 * time.Millisecond
	maxAnswerBytes = 16 << 20
)

// cluster reaches one job through Flink's REST API. Beam's job server neither cancels a job nor tells Flink's ID for it.
type cluster struct {
	base    string
	jobName string
	client  *http.Client
}

func newCluster(master *url.URL, jobName string) *cluster {
	return &cluster{master.String(), jobName, newClient()}
}

// releaseLine returns the cluster's, such as "2.0", which must be the wanted one if there is one.
func (c *cluster) releaseLine(ctx context.Context, wanted string) (string, error) {
	var config struct {
		Version string `json:"flink-version"`
	}
	if err := c.call(ctx, http.MethodGet, "/config", &config); err != nil {
		return "", cmp.Or(context.Cause(ctx), fmt.Errorf("no Flink cluster answers at %s: %w", c.base, err))
	}
	parts := strings.SplitN(config.Version, ".", 3)
	if len(parts) < 2 {
		return "", fmt.Errorf("the server at %s is no Flink cluster: it tells no version", c.base)
	}
	line := parts[0] + "." + parts[1]
	if wanted != "" && wanted != line {
		return "", fmt.Errorf("the cluster at %s runs Flink %s, and --flink_version is %s", c.base, config.Version, wanted)
	}
	return line, nil
}

type jobStatus struct {
	ID    string `json:"jid"`
	Name  string `json:"name"`
	State string `json:"state"`
}

func (s *jobStatus) ended() bool {
	return s.State == "CANCELED" || s.State == "FINISHED" || s.State == "FAILED"
}

// find returns nil if the cluster does not have the job.
func (c *cluster) find(ctx context.Context) (*jobStatus, error) {
	var overview struct{ Jobs []jobStatus }
	if err := c.retry(ctx, http.MethodGet, "/jobs/overview", &overview); err != nil {
		return nil, err
	}
	for _, job := range overview.Jobs {
		if job.Name == c.jobName {
			return &job, nil
		}
	}
	return nil, nil
}

// awaitJob returns once the cluster has the job.
func (c *cluster) awaitJob(ctx context.Context) error {
	for {
		if job, err := c.find(ctx); job != nil || err != nil {
			return err
		}
		if err := backoff.Sleep(ctx, pollEvery); err != nil {
			return err
		}
	}
}

// cancel stops a job that a job server may still be uploading.
func (c *cluster) cancel(ctx context.Context) error {
	if err := c.awaitJob(ctx); err != nil {
		return err
	}
	return c.cancelIfThere(ctx)
}

// cancelIfThere returns once the job has ended.
func (c *cluster) cancelIfThere(ctx context.Context) error {
	for asked := false; ; asked = true {
		job, err := c.find(ctx)
		if err != nil || job == nil || job.ended() {
			return err
		}
		if !asked {
			if err := c.retry(ctx, http.MethodPatch, "/jobs/"+url.PathEscape(job.ID)+"?mode=cancel", new(struct{})); err != nil {
				return err
			}
		}
		if err := backoff.Sleep(ctx, pollEvery); err != nil {
			return err
		}
	}
}

// retry is call for a cluster that has answered before, and so may again.
func (c *cluster) retry(ctx context.Context, method, path string, answer any) error {
	return driver.DefaultRetry().Do(ctx, "a call to Flink at "+c.base, func() error { return c.call(ctx, method, path, answer) })
}

func (c *cluster) call(ctx context.Context, method, path string, answer any) error {
	ctx, cancel := context.WithTimeout(ctx, stall.Limit(ctx))
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, method, c.base+path, nil)
	if err != nil {
		return err
	}
	response, err := c.client.Do(request)
	if err != nil {
		return sdk.Transient(cmp.Or(errors.Unwrap(err), err))
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode >= http.StatusMultipleChoices {
		err := fmt.Errorf("%s %s gives %s", method, path, response.Status)
		if response.StatusCode >= http.StatusInternalServerError {
			return sdk.Transient(err)
		}
		return err
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, maxAnswerBytes))
	if err != nil {
		return sdk.Transient(err)
	}
	if err := json.Unmarshal(body, answer); err != nil {
		return fmt.Errorf("%s %s gives no JSON: %w", method, path, err)
	}
	return nil
}
