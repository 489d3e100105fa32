// Leaves the goroutine's stack in each way: for C and back, for the allocator, and for the vdso.
package main

/*
void goCallback(void);

static __attribute__((noinline)) void c_spin(void)
{
    for (volatile int i = 0; i < 2000000; i++)
        continue;
}

static __attribute__((noinline)) int c_caller(void)
{
    c_spin();
    goCallback();
    return 1;
}
*/
import "C"

import (
	"os"
	"strconv"
	"time"
)

var kept []byte

//go:noinline
func spin() (x int) {
	for i := 0; i < 300000; i++ {
		x = (x*31 + i) % 1000003
	}
	return x
}

//export goCallback
func goCallback() { spin() }

//go:noinline
func callsC() { C.c_caller() }

//go:noinline
func allocates() {
	for i := 0; i < 200; i++ {
		kept = make([]byte, 40000)
	}
}

//go:noinline
func readsClock() {
	for i := 0; i < 10000; i++ {
		time.Now()
	}
}

func main() {
	seconds, _ := strconv.ParseFloat(os.Args[1], 64)
	for start := time.Now(); time.Since(start).Seconds() < seconds; {
		callsC()
		allocates()
		readsClock()
	}
}
