"""The OpenAI SDK's shape, over any function that takes a request and gives the response as text."""

import json


class APIError(Exception):
    def __init__(self, status_code, body):
        super().__init__(f"Error code: {status_code} - {body}")
        self.status_code = status_code


class Fields(dict):
    def __getattr__(self, name):
        if name.startswith("_"):
            raise AttributeError(name)
        return self.get(name)

    def model_dump(self, **options):
        return dict(self)


class Client:
    decode = json.JSONDecoder(object_hook=Fields).decode

    def __init__(self, post):
        self.chat = self.completions = self
        self.post = post

    def create(self, **body):
        return self.decode(self.post(body))
