-- For wrk: sends the requests of a file in turn. A line has a path, a space, and a JSON body if it is a POST.

local requests, sent = {}, 0

function init(args)
  for line in io.lines(args[1]) do
    local path, body = line:match("^(%S+) (.*)$")
    table.insert(requests, body == "" and wrk.format("GET", path)
      or wrk.format("POST", path, { ["Content-Type"] = "application/json" }, body))
  end
end

function request()
  sent = sent + 1
  return requests[sent % #requests + 1]
end

function done(summary)
  local e = summary.errors
  print(string.format('{"requests": %d, "bytes": %d, "microseconds": %d, "errors": %d}',
    summary.requests, summary.bytes, summary.duration, e.connect + e.read + e.write + e.status))
end
