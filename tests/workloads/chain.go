// Spends the given seconds in a known chain of calls, on a goroutine of its own.
package main

import (
	"os"
	"strconv"
	"time"
)

var sink uint64

func inlined(x, i uint64) uint64 { return (x*31 + i) % 1000003 }

//go:noinline
func level4(n uint64) (x uint64) {
	for i := uint64(0); i < n; i++ {
		x = inlined(x, i)
	}
	return x
}

//go:noinline
func level3(n uint64) uint64 { return level4(n) + 1 }

//go:noinline
func level2(n uint64) uint64 { return level3(n) + 1 }

//go:noinline
func level1(n uint64) uint64 { return level2(n) + 1 }

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	done := make(chan bool)
	go func() {
		for start := time.Now(); time.Since(start).Seconds() < seconds; {
			sink += level1(1000000)
		}
		done <- true
	}()
	<-done
}
