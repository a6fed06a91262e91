"""Each text encoding of some bytes, in each shape that mail and editors leave it in."""

import base64


def untidy(text):
    return [
        text,
        b"\xef\xbb\xbf" + text.replace(b"\n", b"\r\n"),
        b"\n\n" + text + b"\n\n",
    ]


def forms(data):
    texts = [
        data.hex().encode(),
        data.hex().upper().encode(),
        base64.b64encode(data),
        base64.urlsafe_b64encode(data).rstrip(b"="),
    ]
    wrapped = [
        b"".join(text[i : i + 20] + b"\n" for i in range(0, len(text), 20))
        for text in texts
    ]
    return [data, *texts, *(untidy(b"\n" + text + b"\n")[1] for text in wrapped)]
