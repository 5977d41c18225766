//go:build !purego

#include "textflag.h"
#include "kernel_amd64.h"

// func addBlock(block *Block, pattern uint64)
TEXT ·addBlock(SB), NOSPLIT, $0-16
	CMPB ·hasAVX2(SB), $0
	JEQ  portable
	MOVQ block+0(FP), DI
	MASKS(pattern+8(FP))
	SET
	VZEROUPPER
	RET

portable:
	JMP ·addBlockPortable(SB)

// func probeBlock(block *Block, pattern uint64) bool
TEXT ·probeBlock(SB), NOSPLIT, $0-17
	CMPB ·hasAVX2(SB), $0
	JEQ  portable
	MOVQ block+0(FP), DI
	MASKS(pattern+8(FP))
	MATCH
	SETEQ ret+16(FP)
	VZEROUPPER
	RET

portable:
	JMP ·probeBlockPortable(SB)

// func prefetchBlocks(blocks []*Block)
TEXT ·prefetchBlocks(SB), NOSPLIT, $0-24
	MOVQ blocks_base+0(FP), SI
	MOVQ blocks_len+8(FP), CX
	JMP  next

loop:
	MOVQ       (SI), DI
	PREFETCHT0 (DI)
	ADDQ       $8, SI

next:
	DECQ CX
	JGE  loop
	RET
