//go:build !purego

#include "go_asm.h"
#include "textflag.h"

// No element that is taken here reads or writes further than this from its start.
#define SLACK 80

// func expandUsual(dst, src []byte, d, s int, tags *[256]snappyTag) (dEnd, sEnd int)
//
// SI is at the element, whose tag is AX, and DI is where it goes. R8 is the start of dst, and R9 and R10 are the limits of SI and DI.
TEXT ·expandUsual(SB), NOSPLIT, $0-88
	MOVQ dst_base+0(FP), R8
	MOVQ dst_len+8(FP), R10
	LEAQ -SLACK(R8)(R10*1), R10
	MOVQ d+48(FP), DI
	ADDQ R8, DI
	MOVQ src_base+24(FP), SI
	MOVQ src_len+32(FP), R9
	LEAQ -SLACK(SI)(R9*1), R9
	ADDQ s+56(FP), SI
	MOVQ tags+64(FP), R11
	MOVBLZX (SI), AX

	PCALIGN $64
element:
	CMPQ SI, R9
	JGE  done
	CMPQ DI, R10
	JGE  done

	// BX is the offset, R12 the length and R13 the source of a copy.
	MOVWLZX 1(SI), BX
	ANDW    snappyTag_mask(R11)(AX*8), BX
	ORW     snappyTag_high(R11)(AX*8), BX
	MOVWLZX snappyTag_length(R11)(AX*8), R12
	MOVQ    DI, R13
	SUBQ    BX, R13
	CMPQ    R13, R8
	JLT     done
	CMPW    BX, snappyTag_apart(R11)(AX*8)
	JB      overlapping

	// The next tag is loaded for both kinds, so that it waits for no choice between them.
	MOVL    AX, CX
	SHRL    $2, CX
	MOVBLZX 2(SI)(CX*1), DX
	LEAQ    2(SI)(CX*1), CX
	INCQ    SI
	MOVL    AX, BX
	ANDL    $3, BX
	MOVBLZX (SI)(BX*1), AX
	CMOVQEQ SI, R13
	LEAQ    (SI)(BX*1), SI
	CMOVLEQ DX, AX
	CMOVQEQ CX, SI

	MOVOU (R13), X0
	MOVOU 16(R13), X1
	MOVOU X0, (DI)
	MOVOU X1, 16(DI)
	CMPL  R12, $32
	JA    long
	ADDQ  R12, DI
	JMP   element

long:
	MOVOU 32(R13), X0
	MOVOU 48(R13), X1
	MOVOU X0, 32(DI)
	MOVOU X1, 48(DI)
	ADDQ  R12, DI
	JMP   element

overlapping:
	TESTL   BX, BX
	JZ      done
	ANDL    $3, AX
	LEAQ    1(SI)(AX*1), SI
	MOVBLZX (SI), AX
	ADDQ    DI, R12
	CMPL    BX, $8
	JE      repeating

	// Each step copies as many bytes as lie between the source and DI, up to eight, so a short pattern doubles.
doubling:
	CMPQ BX, $8
	JAE  words
	MOVQ (R13), CX
	MOVQ CX, (DI)
	ADDQ BX, DI
	ADDQ BX, BX
	CMPQ DI, R12
	JB   doubling
	MOVQ R12, DI
	JMP  element

words:
	MOVQ (R13), CX
	MOVQ CX, (DI)
	ADDQ $8, R13
	ADDQ $8, DI
	CMPQ DI, R12
	JB   words
	MOVQ R12, DI
	JMP  element

	// A number of eight bytes that is repeated needs no loop.
repeating:
	MOVQ       (R13), X0
	PUNPCKLQDQ X0, X0
	MOVOU      X0, (DI)
	MOVOU      X0, 16(DI)
	MOVOU      X0, 32(DI)
	MOVOU      X0, 48(DI)
	MOVQ       R12, DI
	JMP        element

done:
	SUBQ R8, DI
	MOVQ DI, dEnd+72(FP)
	SUBQ src_base+24(FP), SI
	MOVQ SI, sEnd+80(FP)
	RET
