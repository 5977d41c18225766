//go:build !purego

#include "go_asm.h"
#include "textflag.h"
#include "kernel_amd64.h"
#include "keys_amd64.h"

// ONE_KEY sets DI, Y0 and Y1 to the line and masks of the key, or declines.
#define ONE_KEY \
	BEGIN;                   \
	MOVQ key_base+8(FP), SI; \
	MOVQ key_len+16(FP), CX; \
	AIM;                     \
	MASKS(BX)

// func addKey(a *Array, key []byte)
TEXT ·addKey(SB), NOSPLIT, $0-32
	ONE_KEY
	SET
	VZEROUPPER
	RET

	STRIPES(decline)

decline:
	JMP ·addKeyPortable(SB)

// func probeKey(a *Array, key []byte) bool
TEXT ·probeKey(SB), NOSPLIT, $0-33
	ONE_KEY
	MATCH
	SETEQ ret+32(FP)
	VZEROUPPER
	RET

	STRIPES(decline)

decline:
	JMP ·probeKeyPortable(SB)
