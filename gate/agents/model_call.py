"""One call to an OpenAI-compatible endpoint: a request on standard input, one JSON line on standard output.

It runs as a script, so that the client library's memory goes back to the system, and gate's deadline holds.
"""

import json
import sys
from typing import Any


def call(request: dict[str, Any]) -> dict[str, Any]:
    import openai

    client = openai.OpenAI(base_url=request["base_url"], api_key=request["key"], timeout=None)
    body = request["body"]
    try:
        try:
            answer = client.chat.completions.with_raw_response.create(**body)
        except (openai.BadRequestError, openai.UnprocessableEntityError) as error:
            if "max_completion_tokens" not in str(error):
                raise
            body["max_tokens"] = body.pop("max_completion_tokens")  # Some servers know only the older name.
            answer = client.chat.completions.with_raw_response.create(**body)
    except openai.APIStatusError as error:
        return {"type": "error", "status": error.status_code, "message": error.message}
    except openai.APIConnectionError as error:
        return {"type": "error", "message": f"cannot connect to the endpoint: {error.__cause__ or error}"}
    return {"type": "answer", "body": answer.text}


if __name__ == "__main__":
    print(json.dumps(call(json.load(sys.stdin.buffer))))
