"""Small files of conversations, as other programs write them."""


def node(parent, role, *parts, time=1, **fields):
    content = fields.pop("content", {"content_type": "text", "parts": list(parts)})
    return {"parent": parent, "message": {"author": {"role": role}, "content": content, "create_time": time} | fields}


def chatgpt_export():
    picture = {"content_type": "image_asset_pointer", "asset_pointer": "sediment://file_1"}
    mapping = {
        "root": {"parent": None, "message": None},
        "hidden": node("root", "system", "", metadata={"is_visually_hidden_from_conversation": True}),
        "question": node("hidden", "user", picture, "Which café is this?", time=1700000001.5),
        "first": node("question", "assistant", "I can't tell.", time=1700000002),
        "thought": node(
            "question", "assistant", content={"content_type": "thoughts", "thoughts": [{"content": "Hm."}]}
        ),
        "recap": node("thought", "assistant", content={"content_type": "reasoning_recap", "content": "Thought for 2s"}),
        "call": node(
            "recap", "assistant", content={"content_type": "code", "text": "1+1"}, recipient="python", time=1700000003
        ),
        "result": node("call", "tool", content={"content_type": "execution_output", "text": "2"}, time=None),
        "second": node(
            "result",
            "assistant",
            'It is \ue200entity\ue202["place","Café Lune",0]\ue201.\ue200cite\ue202turn0search1\ue201',
            time=1700000004,
        ),
    }
    fields = {"title": "A café", "update_time": 1700000004.2, "current_node": "second", "mapping": mapping}
    return [fields | {"conversation_id": "6f1e0c52-1111-4222-8333-444455556666"}]


def openai_messages():
    call = {"id": "c1", "type": "function", "function": {"name": "weather", "arguments": '{"city": "Oslo"}'}}
    return [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Weather in Tromsø?"}]},
        {"role": "assistant", "content": None, "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c1", "content": "rainy"},
        {"role": "assistant", "content": "It rains.", "reasoning_content": "So it says."},
    ]
