// Labels mark the places where the tests' stacks have been.
    .text
    .globl _start
_start:
    .cfi_startproc
    .cfi_undefined x30
    bl outer
in_start:
    .cfi_endproc

outer:
    .cfi_startproc
    .inst 0xd503233f // paciasp
    .cfi_negate_ra_state
    sub sp, sp, #48
    stp x29, x30, [sp, #16]
    add x29, sp, #16
    .cfi_def_cfa_offset 48
    .cfi_offset x29, -32
    .cfi_offset x30, -24
    bl leaf
after_leaf:
    bl bare
after_bare:
    bl elsewhere
after_stub:
    ret
    .cfi_endproc

leaf:
    .cfi_startproc
    nop
in_leaf:
    ret
    .cfi_endproc

// A frame record, and no CFI.
bare:
    stp x29, x30, [sp, #-32]!
    mov x29, sp
    bl leaf
in_bare:
    nop
    ret

    nop
sigreturn:
    mov x8, #139
    svc #0
