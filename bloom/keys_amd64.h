// The primes of XXH64. BEGIN keeps the busiest in registers.
#define PRIME1 R12
#define PRIME2 R13
#define PRIME3 $0x165667b19e3779f9
#define PRIME4 R14
#define PRIME5 $0x27d4eb2f165667c5

// Keys from this length on are left to Go code, which can be preempted.
#define LONG_KEY $1024

// BEGIN sets R8 to the array, or goes to decline if it is not for these kernels.
#define BEGIN \
	MOVQ a+0(FP), R8;                 \
	CMPB ·hasAVX2(SB), $0;            \
	JEQ  decline;                     \
	CMPQ Array_LinesPerKey(R8), $1;   \
	JNE  decline;                     \
	MOVQ $0x9e3779b185ebca87, PRIME1; \
	MOVQ $0xc2b2ae3d27d4eb4f, PRIME2; \
	MOVQ $0x85ebca77c2b2ae63, PRIME4

// TAKE8 mixes the eight bytes at offset(SI) into the hash in BX.
#define TAKE8(offset) \
	MOVQ  offset(SI), AX; \
	IMULQ PRIME2, AX;     \
	ROLQ  $31, AX;        \
	IMULQ PRIME1, AX;     \
	XORQ  AX, BX;         \
	ROLQ  $27, BX;        \
	IMULQ PRIME1, BX;     \
	ADDQ  PRIME4, BX

// FOLD is one step of the hash's final mix.
#define FOLD(shift) \
	MOVQ BX, AX;    \
	SHRQ shift, AX; \
	XORQ AX, BX

// HASH sets BX to the XXH64 of the CX bytes at SI. Each of the length's low five
// bits selects a step. Its function must hold STRIPES too.
#define HASH \
	CMPQ    CX, $32;    \
	JAE     stripes;    \
	MOVQ    PRIME5, BX; \
	ADDQ    CX, BX;     \
tail:                   \
	MOVQ    PRIME3, DX; \
	TESTB   $16, CL;    \
	JEQ     eight;      \
	TAKE8(0);           \
	TAKE8(8);           \
	TESTB   $15, CL;    \
	JEQ     mix;        \
	ADDQ    $16, SI;    \
eight:                  \
	TESTB   $8, CL;     \
	JEQ     four;       \
	TAKE8(0);           \
	ADDQ    $8, SI;     \
four:                   \
	TESTB   $4, CL;     \
	JEQ     rest;       \
	MOVL    (SI), AX;   \
	IMULQ   PRIME1, AX; \
	XORQ    AX, BX;     \
	ROLQ    $23, BX;    \
	IMULQ   PRIME2, BX; \
	ADDQ    DX, BX;     \
	ADDQ    $4, SI;     \
rest:                   \
	ANDL    $3, CX;     \
	JEQ     mix;        \
	MOVQ    PRIME5, DI; \
one:                    \
	MOVBLZX (SI), AX;   \
	IMULQ   DI, AX;     \
	XORQ    AX, BX;     \
	ROLQ    $11, BX;    \
	IMULQ   PRIME1, BX; \
	INCQ    SI;         \
	DECL    CX;         \
	JNE     one;        \
mix:                    \
	FOLD($33);          \
	IMULQ   PRIME2, BX; \
	FOLD($29);          \
	IMULQ   DX, BX;     \
	FOLD($32)

#define STRIPE(offset, lane) \
	MOVQ  offset(SI), AX; \
	IMULQ PRIME2, AX;     \
	ADDQ  AX, lane;       \
	ROLQ  $31, lane;      \
	IMULQ PRIME1, lane

#define GATHER(turn, lane) \
	ROLQ turn, lane; \
	ADDQ lane, AX;   \
	RORQ turn, lane

#define MERGE(lane) \
	IMULQ PRIME2, lane; \
	ROLQ  $31, lane;    \
	IMULQ PRIME1, lane; \
	XORQ  lane, AX;     \
	IMULQ PRIME1, AX;   \
	ADDQ  PRIME4, AX

// STRIPES is the part of HASH for 32 bytes or more, kept off the path of shorter
// keys. It takes 32 at a time into four lanes, and goes to long for a LONG_KEY.
#define STRIPES(long) \
stripes:                                \
	CMPQ        CX, LONG_KEY;           \
	JAE         long;                   \
	VMOVQ       CX, X6;                 \
	LEAQ        (PRIME1)(PRIME2*1), BX; \
	MOVQ        PRIME2, DX;             \
	XORL        DI, DI;                 \
	MOVQ        PRIME1, R8;             \
	NEGQ        R8;                     \
stripe:                                 \
	STRIPE(0, BX);                      \
	STRIPE(8, DX);                      \
	STRIPE(16, DI);                     \
	STRIPE(24, R8);                     \
	ADDQ        $32, SI;                \
	SUBQ        $32, CX;                \
	CMPQ        CX, $32;                \
	JAE         stripe;                 \
	XORL        AX, AX;                 \
	GATHER($1, BX);                     \
	GATHER($7, DX);                     \
	GATHER($12, DI);                    \
	GATHER($18, R8);                    \
	MERGE(BX);                          \
	MERGE(DX);                          \
	MERGE(DI);                          \
	MERGE(R8);                          \
	VMOVQ       X6, BX;                 \
	ADDQ        AX, BX;                 \
	MOVQ        a+0(FP), R8;            \
	JMP         tail

// AIM turns the key at SI, of CX bytes, into its line in DI and its pattern in
// BX, as Array.Line and pattern do.
#define AIM \
	HASH;                          \
	MOVQ  (Array_Lines+8)(R8), AX; \
	MULQ  BX;                      \
	SHLQ  $6, DX;                  \
	MOVQ  Array_Lines(R8), DI;     \
	ADDQ  DX, DI;                  \
	MOVQ  $0x9e3779b97f4a7c15, AX; \
	IMULQ AX, BX
