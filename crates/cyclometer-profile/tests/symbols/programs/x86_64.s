# Labels mark the places where the tests' stacks have been.
    .text
    .globl _start
_start:
    .cfi_startproc
    .cfi_undefined rip
    call outer
in_start:
    .cfi_endproc

outer:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset rbp, -16
    mov %rsp, %rbp
    .cfi_def_cfa_register rbp
    call leaf
after_leaf:
    call elsewhere@PLT
after_stub:
    call bare
after_bare:
    ret
    .cfi_endproc

leaf:
    .cfi_startproc
    push %rbp
    .cfi_def_cfa_offset 16
    .cfi_offset rbp, -16
    pop %rbp
    .cfi_def_cfa_offset 8
in_epilogue:
    ret
    .cfi_endproc

# A frame pointer, and no CFI.
bare:
    push %rbp
after_push:
    mov %rsp, %rbp
in_bare:
    nop
    leave
    ret
