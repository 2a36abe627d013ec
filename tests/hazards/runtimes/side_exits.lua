-- LuaJIT compiles hot loops, patches them as their side exits get hot, and reuses their memory
-- after a flush. Its errors unwind the C stack.

-- The offsets of support/page.h.
local PAGE_END_TIME, PAGE_ROUNDS = 0, 8
local STEPS = 3000

local ffi = require("ffi")
ffi.cdef([[
    ssize_t pread(int file, void *buffer, size_t size, long offset);
    ssize_t pwrite(int file, const void *buffer, size_t size, long offset);
]])

--- The round is a constant in the machine code, so a stale copy gives a wrong sum.
---@param round integer
local function compile_and_patch(round)
    jit.flush()
    local sum = assert(load(([[
        local sum = 0
        for step = 1, ... do
            if step %% 3 == 0 then sum = sum + %d else sum = sum + 1 end
        end
        return sum]]):format(round)))
    assert(sum(STEPS) == STEPS / 3 * (round + 2))
    assert(require("jit.util").traceinfo(1), "nothing was compiled")
end

local function unwind()
    local thrown = {}
    local _, caught = pcall(table.sort, {3, 2, 1}, function() error(thrown) end)
    assert(caught == thrown)
end

local function collect()
    local weak = setmetatable({{}}, {__mode = "v"})
    collectgarbage()
    assert(weak[1] == nil, "the collector left garbage")
end

---@param rounds integer
---@return boolean
local function running(rounds)
    local word = ffi.new("uint64_t[1]", rounds)
    assert(ffi.C.pwrite(0, word, 8, PAGE_ROUNDS) == 8)
    assert(ffi.C.pread(0, word, 8, PAGE_END_TIME) == 8)
    return word[0] ~= 0
end

local round = 0
while running(round) do
    compile_and_patch(round)
    unwind()
    collect()
    round = round + 1
end
print("passed")
