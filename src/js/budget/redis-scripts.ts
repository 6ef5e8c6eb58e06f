/**
 * The operations in Lua. They mirror `operations.ts`, which explains the rules, and a simulation keeps the two equal.
 *
 * An account is a hash with the fields `version`, `totals` and one for each hold. Each value is a list of whole numbers:
 * - `totals`: spent (cost, tokens, calls), held (the same three), due, writtenAt, expiresAt
 * - `hold:<id>`: amount (three), due, 1 if it has expired
 * - a tombstone, which is a key of its own: amount (three), revision
 *
 * ARGV[1] is a JSON array of the operation's numbers and ids. Redis keeps the writes of a script that fails, so every
 * script reads and checks all of its accounts before it writes.
 */

import { CORRECTABLE_MS, FORMAT_VERSION, type Operation, TOMBSTONE_MS, UNKNOWN_FORMAT } from "./protocol.js";

const ACCOUNTS = `
  local call, max, format = redis.call, math.max, string.format
  local time = call('TIME')
  local now = time[1] * 1000 + math.floor(time[2] / 1000)
  local args = cjson.decode(ARGV[1])

  local function decode(text)
    return text and cjson.decode(text)
  end

  -- cjson and tostring keep only 14 digits.
  local function encode(list)
    return format('[%.0f' .. string.rep(',%.0f', #list - 1) .. ']', unpack(list))
  end

  local function put(account, field, hold)
    local totals = account.totals
    account.writes[field] = hold
    if hold[5] == 0 then
      for unit = 1, 3 do totals[unit + 3] = totals[unit + 3] + hold[unit] end
    end
    if totals[7] == 0 or hold[4] < totals[7] then totals[7] = hold[4] end
  end

  local function sweep(account)
    local totals, fields = account.totals, call('HGETALL', account.key)
    local setBack = max(0, totals[8] - now)
    for index = 4, 7 do totals[index] = 0 end
    for index = 1, #fields, 2 do
      local field = fields[index]
      if field:sub(1, 5) == 'hold:' then
        local hold = decode(fields[index + 1])
        hold[4] = hold[4] - setBack
        if hold[4] <= now and hold[5] == 0 then
          for unit = 1, 3 do totals[unit] = totals[unit] + hold[unit] end
          hold[4], hold[5] = now + ${CORRECTABLE_MS}, 1
        end
        if hold[4] > now then put(account, field, hold) else account.writes[field] = false end
      end
    end
    account.changed = true
  end

  local accounts = {}
  for index, keepMs in ipairs(args[1]) do
    local found = call('HMGET', KEYS[index], 'version', 'totals')
    if (found[1] or found[2]) and found[1] ~= '${FORMAT_VERSION}' then
      return redis.error_reply('${UNKNOWN_FORMAT}')
    end
    local totals = decode(found[2]) or { 0, 0, 0, 0, 0, 0, 0, now, 0 }
    accounts[index] = { key = KEYS[index], keepMs = keepMs, totals = totals, writes = {} }
    if totals[7] > 0 and (totals[7] <= now or now < totals[8]) then sweep(accounts[index]) end
  end

  local function find(account, field)
    local hold = account.writes[field]
    if hold == nil then return decode(call('HGET', account.key, field)) end
    return hold
  end

  local function without(totals, hold)
    totals = { unpack(totals) }
    local first = hold and (hold[5] == 1 and 0 or 3)
    for unit = 1, hold and 3 or 0 do totals[first + unit] = max(0, totals[first + unit] - hold[unit]) end
    return totals
  end

  local function raise(account, field, had, amount, holdMs)
    local hold = { 0, 0, 0, now + holdMs, 0 }
    for unit = 1, 3 do hold[unit] = max(had and had[unit] or 0, amount[unit]) end
    account.totals, account.changed = without(account.totals, had), true
    put(account, field, hold)
  end

  local function finish(applied, leftOut)
    local reply = { applied and 1 or 0, now }
    for _, account in ipairs(accounts) do
      local key, totals = account.key, account.totals
      if account.changed then
        local expiresAt = totals[9]
        totals[8], totals[9] = now, account.keepMs > 0 and max(expiresAt, now + account.keepMs) or expiresAt
        call('HSET', key, 'version', '${FORMAT_VERSION}', 'totals', encode(totals))
        for field, hold in pairs(account.writes) do
          if hold then call('HSET', key, field, encode(hold)) else call('HDEL', key, field) end
        end
        if totals[9] > expiresAt then call('PEXPIREAT', key, totals[9]) end
      end
      totals = without(totals, leftOut and (account.writes[leftOut] or account.had))
      for index = 1, 6 do reply[#reply + 1] = totals[index] end
    end
    return encode(reply)
  end
`;

const READ = "return finish(true)";

// A limit that is not set arrives as null.
const RESERVE = `
  local field, amount, holdMs, limits = 'hold:' .. args[2], args[3], args[4], args[5]
  local applied = call('EXISTS', KEYS[#KEYS]) == 0
  for index, account in ipairs(accounts) do
    account.had = find(account, field)
    local totals = without(account.totals, account.had)
    for unit, limit in ipairs(limits[index]) do
      local grows = amount[unit] > (account.had and account.had[unit] or 0)
      if grows and limit ~= cjson.null and totals[unit] + totals[unit + 3] + amount[unit] > limit then
        applied = false
      end
    end
  end
  if applied then
    for _, account in ipairs(accounts) do raise(account, field, account.had, amount, holdMs) end
  end
  return finish(applied, field)
`;

const RENEW = `
  for index, account in ipairs(accounts) do
    for _, id in ipairs(args[2][index]) do
      local had = find(account, 'hold:' .. id)
      if had then raise(account, 'hold:' .. id, had, had, args[3]) end
    end
  end
  return finish(true)
`;

const SETTLE = `
  local field, amount, revision, reservedAt = 'hold:' .. args[2], args[3], args[4], args[5]
  local tombstone = decode(call('GET', KEYS[#KEYS]))
  local mayBeCharged = not tombstone and reservedAt > 0 and now - reservedAt >= ${TOMBSTONE_MS}
  tombstone = tombstone or { 0, 0, 0, 0 }
  local applied = false
  for _, account in ipairs(revision > tombstone[4] and accounts or {}) do
    local had = find(account, field)
    if had or not mayBeCharged then
      local totals = without(account.totals, had)
      for unit = 1, 3 do totals[unit] = max(0, totals[unit] - tombstone[unit]) + amount[unit] end
      account.totals, account.writes[field], account.changed, applied = totals, false, true, true
    end
  end
  if applied then
    call('SET', KEYS[#KEYS], encode({ amount[1], amount[2], amount[3], revision }))
    call('PEXPIREAT', KEYS[#KEYS], now + ${TOMBSTONE_MS})
  end
  return finish(applied)
`;

/** A script is sent whole with each operation, so its indentation and comments are left behind. */
const script = (body: string) => (ACCOUNTS + body).replace(/^\s*(--.*\n\s*)?/gm, "");

/** The script for each type of operation. */
export function redisScripts(): Record<Operation["type"], string> {
  return { read: script(READ), reserve: script(RESERVE), renew: script(RENEW), settle: script(SETTLE) };
}

/** The operation as its script reads it. */
export function scriptArgument(operation: Operation): string {
  return JSON.stringify([operation.accounts.map(({ keepMs }) => keepMs), ...ownArguments(operation)]);
}

function ownArguments(operation: Operation): unknown[] {
  switch (operation.type) {
    case "read":
      return [];
    case "reserve":
      return [operation.id, operation.amount, operation.holdMs, operation.accounts.map(({ limits }) => limits)];
    case "renew":
      return [operation.ids, operation.holdMs];
    case "settle":
      return [operation.id, operation.amount, operation.revision, operation.reservedAt];
  }
}
