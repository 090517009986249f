// C code writes to a socket through libc, and Go code by its own system calls.
package main

// #cgo CFLAGS: -I${SRCDIR}/../support
// #include "link.h"
// #include <stdlib.h>
import "C"

import (
	"log"
	"os"
	"unsafe"
)

const (
	rounds  = 50
	records = 100
)

func main() {
	link := C.link_open()
	socket := os.NewFile(uintptr(link.near), "socket")
	mergedRounds := 0
	for round := 0; round < rounds; round++ {
		C.link_hold(link, C.ANYWHERE)
		before := C.socket_packets_sent(link.near)
		C.link_write(link, records)
		record := C.GoBytes(unsafe.Pointer(C.link_next_record(link)), C.RECORD_SIZE)
		if _, err := socket.Write(record); err != nil {
			log.Fatal(err)
		}
		if C.socket_packets_sent(link.near)-before <= records/10 {
			mergedRounds++
		}
	}
	// Go closes without libc too, and the kernel must have the last bytes by then.
	C.link_hold(link, C.ANYWHERE)
	if err := socket.Close(); err != nil {
		log.Fatal(err)
	}
	C.link_receive_end(link)
	if mergedRounds < rounds/2 {
		log.Fatalf("packets were merged in only %d of %d rounds", mergedRounds, rounds)
	}
	// Go's own exit bypasses libc, and the shim would write no summary.
	C.exit(0)
}
