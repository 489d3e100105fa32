// Holds 100 MB, prints what its runtime says of the heap, and stays until its input ends.
package main

import (
	"fmt"
	"os"
	"runtime"
)

var held [100000][]byte

func main() {
	for i := range held {
		held[i] = make([]byte, 1000)
	}
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	fmt.Println(stats.HeapAlloc)
	os.Stdin.Read(held[0])
}
