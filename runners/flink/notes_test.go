package flink_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// notes is a folder in which a test and its workers tell each other numbers, in the names of empty files.
type notes string

// add records a row of numbers under a subject. To add a row again changes nothing.
func (n notes) add(subject string, numbers ...int) error {
	for _, number := range numbers {
		subject += fmt.Sprint("_", number)
	}
	return os.WriteFile(filepath.Join(string(n), subject), nil, 0o600)
}

func (n notes) rows(subject string) (rows [][]int) {
	files, _ := os.ReadDir(string(n))
	for _, file := range files {
		if numbers, ok := strings.CutPrefix(file.Name(), subject+"_"); ok {
			var row []int
			for text := range strings.SplitSeq(numbers, "_") {
				number, _ := strconv.Atoi(text)
				row = append(row, number)
			}
			rows = append(rows, row)
		}
	}
	return rows
}

// highest returns the greatest first number of a subject's rows, or 0.
func (n notes) highest(subject string) (highest int) {
	for _, row := range n.rows(subject) {
		highest = max(highest, row[0])
	}
	return highest
}

// grouped returns the second numbers of a subject's rows by their first.
func (n notes) grouped(subject string) map[int][]int {
	groups := map[int][]int{}
	for _, row := range n.rows(subject) {
		groups[row[0]] = append(groups[row[0]], row[1])
	}
	return groups
}
