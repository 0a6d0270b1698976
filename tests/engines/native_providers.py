"""OpenAI's Responses and Anthropic's Messages."""

import json
import re
from collections.abc import Iterator

from tests.engines.providers import (
    CACHED,
    KEY,
    Provider,
    Turn,
    check_tool,
    pieces,
    require,
    signature,
)

ID = re.compile(r"[A-Za-z0-9_-]{1,64}")


class OpenAi(Provider):
    path, engine, model = "/v1/responses", "openai", "gpt-6-astra"

    def check(self, body: dict) -> list[str]:
        known = {"model", "stream", "store", "include", "reasoning", "instructions", "input"}
        require(set(body) <= known | {"tools", "max_output_tokens", "prompt_cache_key"}, "unknown")
        require(body["store"] is False and body["max_output_tokens"] >= 16, "bad option")
        require(body["reasoning"]["effort"] in ("low", "medium", "high"), "bad effort")
        for tool in body.get("tools", ()):
            require(tool["strict"] is False, "strict needs every argument to be required")
            check_tool(tool["name"], tool["parameters"])
        items, calls = body["input"], []
        for item, following in zip(items, [*items[1:], {"role": "user"}], strict=True):
            if item.get("type") == "reasoning":
                require(item["encrypted_content"] == signature(item["id"]), "cannot be decrypted")
                require(following.get("role") != "user", "reasoning without its following item")
            else:
                require("id" not in item, "Items are not persisted when `store` is false")
            if item.get("type") == "function_call":
                require(ID.fullmatch(item["call_id"]), "bad call id")
                check_tool(item["name"])
                calls.append(item["call_id"])
        outputs = [item for item in items if item.get("type") == "function_call_output"]
        require(calls == [item["call_id"] for item in outputs], "No tool output found")
        require(len(set(calls)) == len(calls), "Duplicate call_id")
        return [item["output"] for item in outputs]

    def events(self, body: dict, turn: Turn) -> Iterator[dict]:
        number = len(self.requests)
        reasoning = {"type": "reasoning", "id": f"rs_{number}", "summary": []}
        if "reasoning.encrypted_content" in body.get("include", ()):
            reasoning["encrypted_content"] = signature(reasoning["id"])
        yield {"type": "response.created", "response": {"status": "in_progress"}}
        if body["reasoning"].get("summary"):
            yield {"type": "response.reasoning_summary_text.delta", "delta": "openai thinks"}
        yield {"type": "response.output_item.done", "item": reasoning}
        if turn.text:
            yield from (
                {"type": "response.output_text.delta", "delta": p} for p in pieces(turn.text)
            )
            message = {"type": "message", "id": f"msg_{number}", "role": "assistant"}
            message["phase"] = "commentary" if turn.calls else "final_answer"
            message["content"] = [{"type": "output_text", "text": turn.text}]
            yield {"type": "response.output_item.done", "item": message}
        for index, (name, arguments) in enumerate(turn.calls):
            call = {"type": "function_call", "id": "fc_1", "call_id": f"call_o{number}_{index}"}
            call |= {"name": name, "arguments": json.dumps(arguments)}
            yield {"type": "response.output_item.done", "item": call}
        usage = {"input_tokens": len(json.dumps(body)) // 4, "output_tokens": 9}
        status = "incomplete" if turn.cut_short else "completed"
        response = {"status": status, "error": None}
        response["usage"] = usage | {"input_tokens_details": {"cached_tokens": CACHED}}
        response["incomplete_details"] = {"reason": "max_output_tokens"} if turn.cut_short else None
        yield {"type": f"response.{status}", "response": response}


class Anthropic(Provider):
    """It signs thinking together with the prefix, and caches only at marked blocks."""

    path, engine, model = "/v1/messages", "anthropic", "claude-opus-5-5"

    def __init__(self, script) -> None:
        self._cache: set[str] = set()
        super().__init__(script)

    def authorised(self, headers) -> bool:
        versioned = headers["anthropic-version"] and "Authorization" not in headers
        return bool(versioned and headers["x-api-key"] == KEY)

    def check(self, body: dict) -> list[str]:
        known = {"model", "stream", "max_tokens", "system", "messages", "tools"}
        require(set(body) <= known | {"thinking", "output_config"}, "Extra inputs")
        require(json.dumps(body).count('"cache_control"') <= 4, "at most 4 cache_control blocks")
        self._check_thinking(body)
        for tool in body.get("tools", ()):
            check_tool(tool["name"], tool["input_schema"])
        ids, waiting, results = [], [], []
        for position, turn in enumerate(body["messages"]):
            require(turn["role"] == ("user", "assistant")[position % 2], "roles must alternate")
            require(turn["content"], "content must not be empty")
            opening = [block.get("tool_use_id") for block in turn["content"][: len(waiting)]]
            require(opening == waiting, "tool_use ids without tool_result blocks right after")
            waiting = [block["id"] for block in turn["content"] if block["type"] == "tool_use"]
            ids += waiting
            for block in turn["content"]:
                require(block.get("text", "x").strip(), "text blocks must not be blank")
                require(isinstance(block.get("input", {}), dict), "input must be an object")
                if block["type"] == "thinking":
                    bound = _prefixes(body, position)[-1][0]
                    require(block["signature"] == bound, "bound to a different conversation")
            results += [each["content"] for each in turn["content"] if "tool_use_id" in each]
        require(all(map(ID.fullmatch, ids)) and len(set(ids)) == len(ids), "bad tool_use ids")
        require(not waiting and turn["role"] == "user", "the last turn must be the user's")
        return results

    def _check_thinking(self, body: dict) -> None:
        require(body.get("thinking", {}).get("type", "adaptive") == "adaptive", "not supported")

    def events(self, body: dict, turn: Turn) -> Iterator[dict]:
        prefixes = _prefixes(body, len(body["messages"]))
        marks = [n for n, (_, marked) in enumerate(prefixes) if marked]
        near = {n for mark in marks for n in range(max(mark - 19, 0), mark + 1)}
        found = max((n + 1 for n in near if prefixes[n][0] in self._cache), default=0)
        self._cache |= {prefixes[n][0] for n in marks}
        usage = {"input_tokens": 1, "cache_read_input_tokens": found * CACHED, "output_tokens": 1}
        usage["cache_creation_input_tokens"] = (len(prefixes) - found) * CACHED
        yield {"type": "message_start", "message": {"usage": usage}}
        yield {"type": "ping"}
        for index, (block, deltas) in enumerate(self._blocks(body, turn, prefixes[-1][0])):
            yield {"type": "content_block_start", "index": index, "content_block": block}
            yield from ({"type": "content_block_delta", "index": index, "delta": d} for d in deltas)
            yield {"type": "content_block_stop", "index": index}
        reason = "max_tokens" if turn.cut_short else "tool_use" if turn.calls else "end_turn"
        yield {
            "type": "message_delta",
            "delta": {"stop_reason": reason},
            "usage": {"output_tokens": 9},
        }
        yield {"type": "message_stop"}

    def _blocks(self, body: dict, turn: Turn, signed: str) -> Iterator[tuple[dict, list[dict]]]:
        if "thinking" in body:
            deltas = [{"type": "thinking_delta", "thinking": p} for p in pieces("anthropic thinks")]
            deltas.append({"type": "signature_delta", "signature": signed})
            yield {"type": "thinking", "thinking": "", "signature": ""}, deltas
        if turn.text:
            deltas = [{"type": "text_delta", "text": p} for p in pieces(turn.text)]
            yield {"type": "text", "text": ""}, deltas
        for index, (name, arguments) in enumerate(turn.calls):
            block = {"type": "tool_use", "id": f"toolu_{len(self.requests)}_{index}", "name": name}
            parts = ["", *pieces(json.dumps(arguments))] if arguments else [""]
            yield (
                block | {"input": {}},
                [{"type": "input_json_delta", "partial_json": p} for p in parts],
            )


class OlderAnthropic(Anthropic):
    model = "claude-haiku-4-5"

    def _check_thinking(self, body: dict) -> None:
        require("output_config" not in body, "This model does not support the effort parameter")
        if thinking := body.get("thinking"):
            require(1024 <= thinking.get("budget_tokens", 0) < body["max_tokens"], "bad budget")
            if body["messages"][-1]["content"][0]["type"] == "tool_result":
                first = body["messages"][-2]["content"][0]["type"]
                require(first == "thinking", f"Expected `thinking`, but found `{first}`")


def _prefixes(body: dict, turns: int) -> list[tuple[str, bool]]:
    """For each block, a digest of all up to it, and whether it is marked for the cache."""
    digest, found = signature(body.get("tools")), []
    said = (block for turn in body["messages"][:turns] for block in turn["content"])
    for block in (*body.get("system", ()), *said):
        digest = signature(digest, {k: v for k, v in block.items() if k != "cache_control"})
        found.append((digest, "cache_control" in block))
    return found
