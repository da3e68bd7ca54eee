"""Gives pyarrow every batch and summary of a C function's run, and stores them in a directory.

usage: subscriber.py LIBLAGGARD LIBRARY DIRECTORY
"""

import collections
import ctypes
import sys
from ctypes import c_char_p, c_uint32, c_uint64, c_void_p

import pyarrow
import pyarrow.feather

Batch = ctypes.CFUNCTYPE(None, c_void_p, c_char_p, c_void_p, c_void_p, c_uint64)


class Subscriber(ctypes.Structure):
    _fields_ = [
        ("abi", c_uint32),
        ("tables", c_char_p),
        ("data", c_void_p),
        ("begin", c_void_p),
        ("batch", Batch),
        ("end", c_void_p),
    ]


laggard, program = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL), ctypes.CDLL(sys.argv[2])
batches = collections.defaultdict(list)


@Batch
def keep(_data, table, schema, rows, _lost):
    batches[table.decode()].append(pyarrow.RecordBatch._import_from_c(rows, schema))


tables = b"spans, slices,attributes,address_samples"
subscription = laggard.laggard_subscribe(ctypes.byref(Subscriber(1, tables, batch=keep)))
array = (ctypes.c_double * 1000)()
laggard.laggard_track("größe".encode(), array, ctypes.c_size_t(8), ctypes.c_size_t(1000))
laggard.laggard_set_string(b"input", "größe".encode())
laggard.laggard_set_double(b"tolerance", ctypes.c_double(0.5))
for index in range(10):
    laggard.laggard_access(ctypes.byref(array, 8 * index), index % 3 == 0)
program.main(2, (c_char_p * 3)(b"teams", b"sporadic", None))

for table in ["names", "profile", "barriers", "origins", "data_objects", "locality"]:
    schema, rows = (c_uint64 * 9)(), (c_uint64 * 10)()
    assert laggard.laggard_summary(table.encode(), schema, rows) == 0
    addresses = ctypes.addressof(rows), ctypes.addressof(schema)
    batches[table].append(pyarrow.RecordBatch._import_from_c(*addresses))
assert laggard.laggard_unsubscribe(subscription) == 0

for table, parts in batches.items():
    whole = pyarrow.Table.from_batches(parts)
    whole.validate(full=True)
    pyarrow.feather.write_feather(whole, f"{sys.argv[3]}/{table}.feather")
