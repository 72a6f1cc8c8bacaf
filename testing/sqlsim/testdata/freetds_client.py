"""Writes and reads the table t through pymssql. Arguments: host, port, sa's password."""

import sys

import pymssql


def main(host: str, port: str, password: str) -> None:
    with pymssql.connect(
        server=host, port=port, user="sa", password=password, database="shop"
    ) as connection:
        cursor = connection.cursor()
        cursor.execute(
            "INSERT t VALUES (1, %s, 12.34, '2020-01-02 03:04:05.678', %s, %s, %s, 0x0102)",
            ("ж", "00112233-4455-6677-8899-aabbccddeeff", "é", "😀"),
        )
        cursor.callproc("sp_executesql", ("INSERT t (id) VALUES (2)",))
        connection.commit()

        cursor.execute("SELECT * FROM t ORDER BY id")
        for row in cursor.fetchall() or []:
            print("|".join(str(cell) for cell in row))

        try:
            cursor.execute("INSERT t (id) VALUES (1)")
        except pymssql.IntegrityError as error:
            print("error", error.args[0])

        cursor.execute("DELETE t")
        connection.rollback()
        cursor.execute("SELECT id FROM t")
        print("rows after the rollback:", len(cursor.fetchall() or []))


if __name__ == "__main__":
    main(*sys.argv[1:])
