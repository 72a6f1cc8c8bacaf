package main

import (
	"slices"
	"time"
)

// result is what a run cost and what it wrote.
type result struct {
	usage
	contents
}

func repeat(times int, run func() (result, error)) (result, error) {
	results := make([]result, times)
	for i := range results {
		var err error
		if results[i], err = run(); err != nil {
			return result{}, err
		}
	}
	return summarize(results), nil
}

// summarize takes the median of the times, but the highest peak: memory has to fit every time.
func summarize(results []result) result {
	var cpu, wall []time.Duration
	summary := results[len(results)-1]
	for _, r := range results {
		cpu, wall = append(cpu, r.CPU), append(wall, r.Wall)
		summary.PeakRSS = max(summary.PeakRSS, r.PeakRSS)
	}
	summary.CPU, summary.Wall = median(cpu), median(wall)
	return summary
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return (times[(len(times)-1)/2] + times[len(times)/2]) / 2
}
