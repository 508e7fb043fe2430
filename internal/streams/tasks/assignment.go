// Package tasks holds what a node and the programs that it starts both know.
package tasks

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"time"
)

// Variable holds an [Assignment] as JSON, in the environment of a task's process.
const Variable = "PENSTOCK_TASK"

// Assignment is what a node tells a task's process.
type Assignment struct {
	Broker string
	Inputs []Input
	// Memo is a file in which the process may keep what has to stay the same for as long as its task's definition does.
	Memo string
	// Output is empty for a final step.
	Output string
	// Records and Interval force output, unless both are 0.
	Records  int
	Interval time.Duration
}

// Input is one stream or pattern that a task reads.
type Input struct {
	// Name is what the task's logic calls it.
	Name   string
	Stream string
	// Filter is a SQL condition, or empty.
	Filter string
	// From is "beginning", "now" or empty.
	From string
	// Time names the column that has the event time in SQL, or is empty.
	Time string
	// Columns declares them for SQL, or is empty.
	Columns string
}

// Current returns this process's assignment.
func Current() (a Assignment, err error) {
	text, given := os.LookupEnv(Variable)
	if !given {
		return a, errors.New("this program is a task, and is to be started by \"penstock node\"")
	}
	if err := json.Unmarshal([]byte(text), &a); err != nil {
		return a, fmt.Errorf("the variable %s: %w", Variable, err)
	}
	return a, nil
}
