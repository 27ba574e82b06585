// Writes a heap profile after each of two rounds, as PREFIX1.pb.gz and PREFIX2.pb.gz, and the last
// one also as text. Usage: heap PREFIX.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/pprof"
)

var kept [][]byte
var dropped []byte

func inlined(size int) []byte {
	return make([]byte, size)
}

//go:noinline
func leakSmall() {
	for i := 0; i < 20000; i++ {
		kept = append(kept, inlined(1024))
	}
}

//go:noinline
func churn() {
	for i := 0; i < 16000; i++ {
		dropped = make([]byte, 4096)
	}
}

func write(kind string, path string, debug int) {
	file, err := os.Create(path)
	if err != nil || pprof.Lookup(kind).WriteTo(file, debug) != nil || file.Close() != nil {
		panic(path)
	}
}

func main() {
	for round := 1; round <= 2; round++ {
		leakSmall()
		churn()
		runtime.GC()
		write("heap", fmt.Sprint(os.Args[1], round, ".pb.gz"), 0)
	}
	write("heap", os.Args[1]+".txt", 1)
	write("goroutine", os.Args[1]+".goroutines", 0)
}
