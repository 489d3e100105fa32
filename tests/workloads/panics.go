// Spins in a deferred function while a panic is under way. The fault is at a first instruction.
package main

import (
	"os"
	"strconv"
	"syscall"
)

//go:noinline
func load(p *int) int { return *p }

//go:noinline
func spin() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for usage := (syscall.Rusage{}); float64(usage.Utime.Nano()) < seconds*1e9; {
		for i := 0; i < 1000000; i++ {
		}
		syscall.Getrusage(syscall.RUSAGE_SELF, &usage)
	}
	os.Exit(0)
}

func main() {
	defer spin()
	load(nil)
}
