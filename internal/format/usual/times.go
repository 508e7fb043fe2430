package usual

// Date reads 2006-01-02, from the year 100 on, as days since 1970.
func Date(s string) (days int64, ok bool) {
	if len(s) != len("2006-01-02") {
		return 0, false
	}
	const marks, pattern = 0xff0000ff00000000, 0x2d30302d30303030 // It is 0000-00-.
	w, tens, units := Word(s)^pattern, s[8]-'0', s[9]-'0'
	if w&marks|overNine(w) != 0 || tens > 9 || units > 9 {
		return 0, false
	}
	w = w*10 + w>>8 // Each byte now has the number of two digits that starts there.
	year, month, day := uint32(uint8(w))*100+uint32(uint8(w>>16)), uint32(uint8(w>>40)), uint32(tens*10+units)
	if year < 100 || month-1 >= 12 || day == 0 {
		return 0, false
	}
	if day > daysInMonth[month-1] && (month != 2 || day != 29 || year%4 != 0 || year%100 == 0 && year%400 != 0) {
		return 0, false
	}
	// Years that start with March end with their leap day.
	if month < 3 {
		year, month = year-1, month+12
	}
	const daysBeforeEpoch = 719_469
	return int64(365*year+year/4-year/100+year/400+(153*(month-3)+2)/5+day) - daysBeforeEpoch, true
}

var daysInMonth = [12]uint32{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// Timestamps reads timestamps, and remembers the last date, which the next often shares. The zero value is ready for use.
type Timestamps struct {
	// head and tail are the first and the last eight bytes of the date, or 0.
	head, tail uint64
	days       int64
}

// Read reads 2006-01-02 15:04:05, with a space or a T, and perhaps a point and up to three digits, as milliseconds since 1970.
func (t *Timestamps) Read(s string) (millis int64, ok bool) {
	const whole = len("2006-01-02 15:04:05")
	switch {
	case len(s) == whole+len(".000"):
		w := halfWord(s[whole:]) ^ 0x3030302e // It is .000.
		millis, ok = int64(uint8(w>>8))*100+int64(uint8(w>>16))*10+int64(w>>24), w&0xff|overNine(w) == 0
	case len(s) > whole && len(s) < whole+len(".000") && s[whole] == '.':
		millis, ok = Digits(s[whole+1:])
		millis *= powersOfTen[whole+len(".000")-len(s)]
	default:
		ok = len(s) == whole
	}
	if !ok || s[10] != ' ' && s[10] != 'T' {
		return 0, false
	}
	if head, tail := Word(s), Word(s[2:]); head != t.head || tail != t.tail || head == 0 {
		days, ok := Date(s[:10])
		if !ok {
			return 0, false
		}
		*t = Timestamps{head, tail, days}
	}
	const marks, pattern = 0x0000ff0000ff0000, 0x30303a30303a3030 // It is 00:00:00.
	w := Word(s[11:]) ^ pattern
	pairs := w*10 + w>>8
	hour, minute, second := int64(uint8(pairs)), int64(uint8(pairs>>24)), int64(uint8(pairs>>48))
	return (((t.days*24+hour)*60+minute)*60+second)*1000 + millis, w&marks|overNine(w) == 0 && hour < 24 && minute < 60 && second < 60
}
