"""The protobuf messages of the built-in kinds, removed versions included. `make protobuf` generates the data.

A message is parsed one level at a time: to the library, a field that holds another message is plain bytes. So only the
descriptors that a body uses are built, and its values can be counted before they take up memory.
"""

from functools import cache
from pathlib import Path

from google.protobuf.descriptor_pb2 import DescriptorProto, FieldDescriptorProto, FileDescriptorProto
from google.protobuf.descriptor_pool import DescriptorPool
from google.protobuf.message import DecodeError, Message
from google.protobuf.message_factory import GetMessageClass
from google.protobuf.unknown_fields import UnknownFieldSet
from msgspec import Raw, Struct
from msgspec.json import decode

from kubeshim.api.documents import Json

DESCRIPTIONS = Path(__file__).with_name("messages.json")

_NUMBERS = {
    "bool": FieldDescriptorProto.TYPE_BOOL,
    "double": FieldDescriptorProto.TYPE_DOUBLE,
    "int32": FieldDescriptorProto.TYPE_INT32,
    "int64": FieldDescriptorProto.TYPE_INT64,
}


class Field(Struct, array_like=True, frozen=True):
    number: int
    # As JSON names it. It is empty for a message whose fields JSON puts into the parent.
    name: str
    # [] for a list, {} for a map, or empty.
    container: str
    # A scalar of protobuf, or a message such as apps/v1.Deployment.
    type: str
    # Go always writes such a field in protobuf, and leaves it out of JSON while it is zero.
    omit_zero: bool = False

    def descriptor(self) -> FieldDescriptorProto:
        descriptor = FieldDescriptorProto(name=f"field{self.number}", number=self.number)
        descriptor.type = _NUMBERS.get(self.type, FieldDescriptorProto.TYPE_BYTES)
        descriptor.label = FieldDescriptorProto.LABEL_OPTIONAL
        if self.container:
            descriptor.label = FieldDescriptorProto.LABEL_REPEATED
        return descriptor


class Parser:
    def __init__(self, fields: list[Field]) -> None:
        self._fields = {field.number: field for field in fields}
        pool = DescriptorPool()
        message = DescriptorProto(name="Message", field=[field.descriptor() for field in fields])
        pool.Add(FileDescriptorProto(name="message.proto", message_type=[message]))
        self._class: type[Message] = GetMessageClass(pool.FindMessageTypeByName("Message"))

    def parse(self, data: bytes) -> list[tuple[Field, Json]]:
        """Return the fields that are present. A string, a message and a map's entry are each still bytes."""
        message = self._class.FromString(data)
        if len(UnknownFieldSet(message)):
            # It would be missing from the JSON, and so be lost.
            raise DecodeError("the message has a field that kubeshim does not know")
        return [(self._fields[descriptor.number], value) for descriptor, value in message.ListFields()]


MAP_ENTRY = Parser([Field(1, "key", "", "string"), Field(2, "value", "", "bytes")])


@cache
def parser_of(message: str) -> Parser:
    if message not in _descriptions():
        raise DecodeError("kubeshim does not know the message")
    return Parser(decode(_descriptions()[message], type=list[Field]))


@cache
def _descriptions() -> dict[str, Raw]:
    return decode(DESCRIPTIONS.read_bytes(), type=dict[str, Raw])
