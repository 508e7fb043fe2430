package spreadsheet

import (
	"slices"
	"testing"
)

func TestOnlyFormulasAreGuarded(t *testing.T) {
	kept := []string{"-5", "-1.5e3", "-12,5", "-$5.00", "-", "+49 30 1234", "+1 (555) 123-4567", "@ada", "@ada@example.org", "a=1", "'tis"}
	guarded := []string{"=1+1", "-2+3", "+SUM(A1)", "-A1", "@SUM(A1)", "@a|b!c", "+1\n=2", " =1", "\t1", "＝1", "'=1", "'+49", "-1+cmd|' /C calc'!A0"}
	for _, cell := range slices.Concat(kept, guarded) {
		if got := Guard(cell); (got == cell) != slices.Contains(kept, cell) || Unguard(got) != cell {
			t.Errorf("%q is written as %q, and read back as %q", cell, got, Unguard(got))
		}
	}
}
