package flink_test

import (
	"testing"

	"github.com/penstock-go/penstock/internal/testing/sqltest"
)

func TestSQL(t *testing.T) { shared(t).SQL(t, sqltest.Spread(), 5) }
