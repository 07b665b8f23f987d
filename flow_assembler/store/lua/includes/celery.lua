-- A task of Celery's protocol 2, in kombu's envelope for Redis.

-- `body` is the JSON `[arguments, {}, {}]`, in `encoding` if that is given.
local function celery_message(task, id, queue, body, encoding)
  return cjson.encode({
    body = body,
    ['content-type'] = 'application/json',
    ['content-encoding'] = 'utf-8',
    headers = {lang = 'py', task = task, id = id, root_id = id, retries = 0},
    properties = {
      body_encoding = encoding,
      correlation_id = id,
      delivery_tag = id,
      delivery_mode = 2,
      priority = 0,
      delivery_info = {exchange = '', routing_key = queue},
    },
  })
end
