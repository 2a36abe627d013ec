-- A mix of what Lua programs do. The argument is the number of rounds.

local seed = 1
local function random(limit)
  seed = (seed * 1103515245 + 12345) % 2147483648
  return (seed >> 8) % limit + 1
end

local function trees()
  local function build(depth)
    if depth == 0 then return {} end
    return { left = build(depth - 1), right = build(random(depth) > 1 and depth - 1 or 0) }
  end
  local function size(node)
    return node.left and 1 + size(node.left) + size(node.right) or 1
  end
  return size(build(16))
end

local function word_counts()
  local words = {}
  for i = 1, 12000 do
    words[i] = string.char(96 + random(26), 96 + random(9)):rep(random(3))
  end
  local counts, ranked = {}, {}
  for word in table.concat(words, " "):gsub("[aeiou]", string.upper):gmatch("%a+") do
    if not counts[word] then ranked[#ranked + 1] = word end
    counts[word] = (counts[word] or 0) + 1
  end
  table.sort(ranked, function(a, b)
    if counts[a] ~= counts[b] then return counts[a] > counts[b] end
    return a < b
  end)
  return ("%s=%d"):format(ranked[1], counts[ranked[1]])
end

local Vector = {}
Vector.__index = Vector
local function vector(x, y) return setmetatable({ x = x, y = y }, Vector) end
function Vector.__add(a, b) return vector(a.x + b.x, a.y + b.y) end
function Vector:scaled(factor) return vector(self.x * factor, self.y * factor) end
function Vector:length() return math.sqrt(self.x ^ 2 + self.y ^ 2) end

local function orbit()
  local place, speed = vector(1, 0), vector(0, 0.8 + random(40) / 100)
  for _ = 1, 6000 do
    speed = speed + place:scaled(-0.01 / place:length() ^ 3)
    place = place + speed:scaled(0.01)
  end
  return ("%.4f"):format(place:length())
end

local function edit_distance()
  local a, b, above = {}, {}, { [0] = 0 }
  for i = 1, 300 do a[i], b[i], above[i] = random(4), random(4), i end
  for i = 1, #a do
    local row = { [0] = i }
    for j = 1, #b do
      row[j] = math.min(above[j] + 1, row[j - 1] + 1, above[j - 1] + (a[i] == b[j] and 0 or 1))
    end
    above = row
  end
  return above[#b]
end

local function longest_collatz()
  local starts = coroutine.wrap(function()
    for _ = 1, 2000 do coroutine.yield(random(100000)) end
  end)
  local longest = 0
  for n in starts do
    local value, steps = n, 0
    while value > 1 do
      value, steps = value % 2 == 0 and value // 2 or 3 * value + 1, steps + 1
    end
    longest = math.max(longest, steps)
  end
  return longest
end

for _ = 1, tonumber(arg[1]) do
  print(trees(), word_counts(), orbit(), edit_distance(), longest_collatz())
end
