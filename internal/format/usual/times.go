package usual

import "time"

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

// Timestamps reads timestamps, and remembers the last minute, which the next often shares. The zero value is ready for use.
type Timestamps struct {
	// head and tail are the two halves of the minute's text, or 0.
	head, tail uint64
	millis     int64
}

// Read reads 2006-01-02 15:04:05, with a space or a T, and perhaps a point and up to three digits, as milliseconds since 1970.
func (t *Timestamps) Read(s string) (millis int64, ok bool) {
	const minute, whole, longest = len("2006-01-02 15:04"), len("2006-01-02 15:04:05"), len("2006-01-02 15:04:05.000")
	n := len(s)
	if n < whole || n == whole+1 || n > longest {
		return 0, false
	}
	if (Word(s) != t.head || Word(s[8:]) != t.tail || t.head == 0) && !t.readMinute(s) {
		return 0, false
	}
	// Digits that the text lacks become zeros.
	const marks, pattern = 0xff0000ff, 0x3030302e30303a // It is :00.000.
	unused := uint(8*(minute+8-n)) & 63
	w := (Word(s[n-8:]) ^ pattern<<unused) >> unused
	pairs := w*10 + w>>8
	second := int64(uint8(pairs >> 8))
	return t.millis + second*1000 + int64(uint8(pairs>>32))*10 + int64(w>>48), w&marks|overNine(w) == 0 && second < 60
}

func (t *Timestamps) readMinute(s string) bool {
	const marks, pattern = 0xff0000, 0x30303a3030 // It is 00:00.
	days, ok := Date(s[:10])
	w := Word(s[8:])>>24 ^ pattern
	pairs := w*10 + w>>8
	hour, minute := int64(uint8(pairs)), int64(uint8(pairs>>24))
	if !ok || s[10] != ' ' && s[10] != 'T' || w&marks|overNine(w) != 0 || hour > 23 || minute > 59 {
		return false
	}
	*t = Timestamps{Word(s), Word(s[8:]), ((days*24+hour)*60 + minute) * 60_000}
	return true
}

// AppendDate is t.AppendFormat with time.DateOnly, and much quicker.
func AppendDate(dst []byte, t time.Time) []byte {
	year, month, day := t.Date()
	if year < 0 || year > 9999 {
		return t.AppendFormat(dst, time.DateOnly)
	}
	return appendPairs(append(dst, '0'+byte(year/1000), '0'+byte(year/100%10)), year%100, int(month), day, '-')
}

// AppendClock is t.AppendFormat with time.TimeOnly, and much quicker.
func AppendClock(dst []byte, t time.Time) []byte {
	hour, minute, second := t.Clock()
	return appendPairs(dst, hour, minute, second, ':')
}

func appendPairs(dst []byte, a, b, c int, between byte) []byte {
	return append(dst, '0'+byte(a)/10, '0'+byte(a)%10, between, '0'+byte(b)/10, '0'+byte(b)%10, between, '0'+byte(c)/10, '0'+byte(c)%10)
}

// AppendFraction is t.AppendFormat with .999999999, and much quicker for whole milliseconds.
func AppendFraction(dst []byte, t time.Time) []byte {
	millis := t.Nanosecond() / 1e6
	switch {
	case t.Nanosecond()%1e6 != 0:
		return t.AppendFormat(dst, ".999999999")
	case millis == 0:
		return dst
	}
	for dst = append(dst, '.'); millis > 0; millis = millis % 100 * 10 {
		dst = append(dst, '0'+byte(millis/100))
	}
	return dst
}
