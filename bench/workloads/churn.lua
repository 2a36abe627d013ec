-- Keeps LuaJIT compiling: each round loads new functions, gets them hot on one kind of value, and then
-- gives them other kinds, which patches their exits. Its code is flushed now and then. Prints a checksum.
local FUNCTIONS, CALLS = 20, 1000

---@param seed integer
---@return fun(items: table[]): number
local function generate(seed)
    return assert(load(([[
        local items, sum = ..., %d
        for _, item in ipairs(items) do
            if item.weight %% %d < 1 then sum = sum + item.weight * %d
            else sum = (sum * 3 + %d) %% 65521 end
        end
        return sum]]):format(seed, seed % 5 + 2, seed % 7, seed)))
end

---@param make fun(index: integer): table
---@return table[]
local function list(make)
    local items = {}
    for index = 1, 200 do items[index] = make(index) end
    return items
end

local kinds = {
    list(function(index) return {weight = index} end),
    list(function(index) return {size = index, weight = index + 0.5, name = "a"} end),
    list(function(index) return setmetatable({}, {__index = {weight = -index}}) end),
}
local checksum = 0
for round = 1, tonumber(arg[1]) do
    for number = 1, FUNCTIONS do
        local total = generate(round * FUNCTIONS + number)
        for _, items in ipairs(kinds) do
            for _ = 1, CALLS do
                checksum = (checksum + math.floor(total(items))) % 1000003
            end
        end
    end
    if round % 4 == 0 then jit.flush() end
end
print(checksum)
