"""Write a query's rows to a Parquet file, as fast as turbodbc and pyarrow can."""

import sys

import pyarrow.parquet as pq
import turbodbc


def main(connection: str, query: str, path: str) -> None:
    options = turbodbc.make_options(read_buffer_size=turbodbc.Megabytes(64), autocommit=True)
    cursor = turbodbc.connect(connection_string=connection, turbodbc_options=options).cursor()
    cursor.execute(query)
    writer = None
    for batch in cursor.fetcharrowbatches():
        writer = writer or pq.ParquetWriter(path, batch.schema, compression="zstd")
        writer.write_table(batch)
    if writer:
        writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
