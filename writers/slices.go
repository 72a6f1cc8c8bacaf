package writers

import "slices"

func pick[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for n, i := range indexes {
		picked[n] = all[i]
	}
	return picked
}

// resize gives *buffer the length n, keeping its memory but not its contents.
func resize[T any](buffer *[]T, n int) []T {
	if cap(*buffer) < n {
		*buffer = make([]T, n, n+n/8)
	}
	*buffer = (*buffer)[:n]
	return *buffer
}

// extend lengthens a slice by n elements of any value. It doubles, where append would copy a large slice many times over.
func extend[T any](s *[]T, n int) []T {
	at := len(*s)
	if cap(*s)-at < n {
		*s = slices.Grow(*s, max(n, at))
	}
	*s = (*s)[:at+n]
	return (*s)[at:]
}

// pack cuts a list into parts of at most a size, but for single items above it.
func pack[T any](items []T, most int64, size func(T) int64) (parts [][]T) {
	var total int64
	for _, item := range items {
		if total += size(item); len(parts) == 0 || total > most {
			parts, total = append(parts, nil), size(item)
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], item)
	}
	return parts
}
