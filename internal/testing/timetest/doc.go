// Package timetest tests the promise that a job whose user chose no loss loses nothing: however a stream is delivered, and
// however the rows of files are ordered, the operators that go by time give the answer of a batch job.
package timetest
