# A function whose one instruction lies in as many nested inlined calls as the test asks for.
    .text
    .globl total
    .type total, @function
total:
.Lcode:
    ret
    .size total, 1

# The unit has an address and a length. A function and an inlined call also have a name.
    .section .debug_abbrev
    .byte 1, 0x11, 1, 0x11, 0x01, 0x12, 0x0b, 0, 0
    .byte 2, 0x2e, 1, 0x11, 0x01, 0x12, 0x0b, 0x03, 0x08, 0, 0
    .byte 3, 0x1d, 1, 0x11, 0x01, 0x12, 0x0b, 0x03, 0x08, 0, 0
    .byte 0

.macro entry abbreviation
    .byte \abbreviation
    .quad .Lcode
    .byte 1
.endm

    .section .debug_info
    .long .Lend - .Lstart
.Lstart:
    .short 4
    .long 0
    .byte 8
    entry 1
    entry 2
    .asciz "total"
.rept DEPTH
    entry 3
    .asciz "inner"
.endr
    .zero DEPTH + 2
.Lend:
