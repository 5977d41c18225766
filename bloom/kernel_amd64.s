//go:build !purego

#include "textflag.h"
#include "kernel_amd64.h"

// func addLine(line *Line, pattern uint64)
TEXT ·addLine(SB), NOSPLIT, $0-16
	CMPB ·hasAVX2(SB), $0
	JEQ  portable
	MOVQ line+0(FP), DI
	MASKS(pattern+8(FP))
	SET
	VZEROUPPER
	RET

portable:
	JMP ·addLinePortable(SB)

// func probeLine(line *Line, pattern uint64) bool
TEXT ·probeLine(SB), NOSPLIT, $0-17
	CMPB ·hasAVX2(SB), $0
	JEQ  portable
	MOVQ line+0(FP), DI
	MASKS(pattern+8(FP))
	MATCH
	SETEQ ret+16(FP)
	VZEROUPPER
	RET

portable:
	JMP ·probeLinePortable(SB)

// func prefetchLines(lines []*Line)
TEXT ·prefetchLines(SB), NOSPLIT, $0-24
	MOVQ lines_base+0(FP), SI
	MOVQ lines_len+8(FP), CX
	JMP  next

loop:
	MOVQ       (SI), DI
	PREFETCHT0 (DI)
	ADDQ       $8, SI

next:
	DECQ CX
	JGE  loop
	RET
