package writers

func pick[T any](all []T, indexes []int) []T {
	picked := make([]T, len(indexes))
	for n, i := range indexes {
		picked[n] = all[i]
	}
	return picked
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
