package portable_test

import (
	"testing"

	"github.com/penstock-go/penstock/internal/testing/sqltest"
)

func TestSQL(t *testing.T) { prism.SQL(t, sqltest.Names(), 5) }
