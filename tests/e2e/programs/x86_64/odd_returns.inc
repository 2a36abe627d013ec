/* Calls that no return matches, and returns that no call matches. */

drop_arguments:
    mov rax, [rsp + 8]
    add rax, [rsp + 16]
    ret 16

skip_two_bytes:
    add qword ptr [rsp], 2
    ret

return_by_jump:
    pop rcx
    jmp rcx

read_return_address:
    mov rax, [rsp]
    ret

return_to_grandparent:
    call 1f
    ud2
1:  add rsp, 8
    ret

move_return_address:
    push qword ptr [rsp]
    ret 8

retpoline:
    call 2f
1:  pause
    lfence
    jmp 1b
2:  mov [rsp], r11
    ret

function odd_returns
    mov rbp, rsp

    push 3
    push 4
    call drop_arguments
    expect rax, 7

    lea rax, [rip + 1f]
    push rax
    ret
    ud2
1:
    call 1f
1:  pop rax
    lea rcx, [rip + 1b]
    expect rax, rcx

    call skip_two_bytes
    ud2
    call return_by_jump
    call return_to_grandparent
    call move_return_address

    lea r11, [rip + read_return_address]
    call retpoline
1:  lea rcx, [rip + 1b]
    expect rax, rcx

    /* A stale call at this depth must not capture the return that follows. */
    call 1f
    ud2
1:  lea rax, [rip + 2f]
    mov [rsp], rax
    ret
2:  expect rsp, rbp
end_function odd_returns
