"""Named tuples that kernels pass by reference. Numba would copy every array's descriptor at every call."""

import zlib
from typing import Any, TypeVar

from llvmlite import ir
from numba.core import cgutils, types
from numba.core.datamodel import models
from numba.core.imputils import impl_ret_borrowed
from numba.core.typing.templates import AttributeTemplate
from numba.core.typing.typeof import typeof_impl
from numba.extending import NativeValue, infer_getattr, lower_getattr_generic, register_model, unbox

_Class = TypeVar("_Class", bound=type)
_AttributeTemplate: Any = AttributeTemplate  # numba's stubs do not expect its method to be overridden


def by_reference(named_tuple: _Class) -> _Class:
    """Kernels may read the fields of such a tuple, and pass it on. They cannot make, unpack or return one."""
    typeof_impl.register(named_tuple)(_type_of)
    return named_tuple


class Reference(types.Type):
    """A pointer to a named tuple's fields, which never change. A member that is passed by reference lies in place."""

    def __init__(self, instance_class: Any, members: tuple[Any, ...]) -> None:
        self.instance_class, self.types = instance_class, members
        checksum = zlib.crc32(repr(members).encode())  # numba compares the types of functions by name
        super().__init__(f"{instance_class.__name__}&{checksum:08x}")

    @property
    def key(self) -> Any:
        return self.instance_class, self.types


def _type_of(value: Any, context: Any) -> Reference | None:
    members = tuple(typeof_impl(member, context) for member in value)
    return None if None in members else Reference(type(value), members)


def _layout(manager: Any, kind: Any) -> Any:
    if isinstance(kind, Reference):
        return ir.LiteralStructType([_layout(manager, member) for member in kind.types])
    return manager.lookup(kind).get_value_type()


@register_model(Reference)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Reference) -> None:
        pointer = ir.IntType(8).as_pointer()  # to bytes, which keeps the text of a function's signature short
        pointer.fields = _layout(manager, kind)
        super().__init__(manager, kind, pointer)


def mark_read_only(module: Any, target_data: Any) -> None:
    """Tell LLVM that no store changes what a reference points to, so that it may keep a field in a register."""
    for function in module.functions:
        for argument in function.args:
            if hasattr(argument.type, "fields") and not function.is_declaration:
                argument.add_attribute("noalias")
                argument.attributes.align = 8
                argument.attributes.dereferenceable = argument.type.fields.get_abi_size(target_data)


@infer_getattr
class _Fields(_AttributeTemplate):
    key = Reference

    def generic_resolve(self, kind: Reference, name: str) -> Any:
        fields = kind.instance_class._fields
        return kind.types[fields.index(name)] if name in fields else None


@lower_getattr_generic(Reference)
def _read_field(context: Any, builder: Any, kind: Reference, pointer: Any, name: str) -> Any:
    index = kind.instance_class._fields.index(name)
    fields = builder.bitcast(pointer, context.get_value_type(kind).fields.as_pointer())
    address, member = cgutils.gep_inbounds(builder, fields, 0, index), kind.types[index]
    if isinstance(member, Reference):
        return builder.bitcast(address, pointer.type)
    return impl_ret_borrowed(context, builder, member, builder.load(address))


@unbox(Reference)
def _unbox(kind: Reference, value: Any, c: Any) -> Any:
    """The dispatcher has checked every member's type, and the caller keeps the tuple alive."""
    fields = cgutils.alloca_once(c.builder, c.context.get_value_type(kind).fields)
    fields.align = 8
    is_error = _unbox_into(kind, value, c, fields)
    return NativeValue(c.builder.bitcast(fields, cgutils.voidptr_t), is_error)


def _unbox_into(kind: Any, value: Any, c: Any, address: Any) -> Any:
    if isinstance(kind, types.Array):
        adaptor_type = ir.FunctionType(ir.IntType(32), [value.type, cgutils.voidptr_t])
        adaptor = cgutils.get_or_insert_function(c.builder.module, adaptor_type, "numba_adapt_ndarray")  # it borrows
        c.builder.call(adaptor, [value, c.builder.bitcast(address, cgutils.voidptr_t)])
        return cgutils.false_bit
    if not isinstance(kind, Reference):
        native = c.unbox(kind, value)
        c.builder.store(native.value, address)
        return native.is_error
    is_error = cgutils.false_bit
    for index, member in enumerate(kind.types):
        field = cgutils.gep_inbounds(c.builder, address, 0, index)
        is_error = c.builder.or_(is_error, _unbox_into(member, c.pyapi.tuple_getitem(value, index), c, field))
    return is_error
