package flink

import "github.com/penstock-go/penstock/sdk"

// NotesOf builds a job as a launch does, and returns the notes that its workers would get.
func NotesOf(opts Options, build func(*sdk.Pipeline)) (map[string]string, error) {
	job, err := (&launch{Options: opts}).newJob(build)
	if err != nil {
		return nil, err
	}
	return job.Notes(), nil
}
