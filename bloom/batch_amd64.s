//go:build !purego

#include "funcdata.h"
#include "go_asm.h"
#include "textflag.h"
#include "kernel_amd64.h"
#include "keys_amd64.h"

// The kernels for many keys are a pipeline: a key is hashed and its line
// requested 32 keys before the line is used. In between, its line and pattern
// wait in two rings on the stack. R11 counts the keys begun and R10 those done.
#define RING_LINES 0
#define RING_PATTERNS 256

// BEGIN_PIPELINE puts 1 in each word of Y4, and 63 in each of Y5.
#define BEGIN_PIPELINE \
	XORL     R10, R10;            \
	XORL     R11, R11;            \
	BEGIN;                        \
	MOVQ     keys_base+8(FP), R9; \
	VPCMPEQQ Y4, Y4, Y4;          \
	VPSRLQ   $58, Y4, Y5;         \
	VPSRLQ   $63, Y4, Y4

// ADVANCE begins the next key, if there is a short one. Then it sets DI, Y0 and
// Y1 to the line and masks of key R10, or goes to done if no key waits.
#define ADVANCE \
next:                                           \
	CMPQ       R11, keys_len+16(FP);            \
	JGE        drain;                           \
	MOVQ       (R9), SI;                        \
	MOVQ       8(R9), CX;                       \
	AIM;                                        \
	PREFETCHT0 (DI);                            \
	MOVL       R11, AX;                         \
	ANDL       $31, AX;                         \
	MOVQ       DI, RING_LINES(SP)(AX*8);        \
	MOVQ       BX, RING_PATTERNS(SP)(AX*8);     \
	ADDQ       $24, R9;                         \
	INCQ       R11;                             \
	CMPQ       R11, $32;                        \
	JLT        next;                            \
drain:                                          \
	CMPQ       R10, R11;                        \
	JEQ        done;                            \
	MOVL       R10, AX;                         \
	ANDL       $31, AX;                         \
	MOVQ       RING_LINES(SP)(AX*8), DI;        \
	VPMOVZXBQ  RING_PATTERNS(SP)(AX*8), Y0;     \
	VPMOVZXBQ  (RING_PATTERNS+4)(SP)(AX*8), Y1; \
	VPAND      Y5, Y0, Y0;                      \
	VPAND      Y5, Y1, Y1;                      \
	VPSLLVQ    Y0, Y4, Y0;                      \
	VPSLLVQ    Y1, Y4, Y1

// func addShortKeys(a *Array, keys [][]byte) int
TEXT ·addShortKeys(SB), $512-40
	NO_LOCAL_POINTERS
	BEGIN_PIPELINE
	ADVANCE
	SET
	INCQ R10
	JMP  next

	STRIPES(drain)

done:
	VZEROUPPER

decline:
	MOVQ R10, ret+32(FP)
	RET

// func probeShortKeys(a *Array, keys [][]byte, found []bool) int
TEXT ·probeShortKeys(SB), $512-64
	NO_LOCAL_POINTERS
	BEGIN_PIPELINE
	MOVQ found_base+32(FP), R15
	ADVANCE
	MATCH
	SETEQ (R15)(R10*1)
	INCQ  R10
	JMP   next

	STRIPES(drain)

done:
	VZEROUPPER

decline:
	MOVQ R10, ret+56(FP)
	RET
