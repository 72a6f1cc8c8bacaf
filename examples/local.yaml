# Every dbo table of Shop, into a folder beside this file.
name: shop
version: v1
type: sqlberg
spec:
  source:
    address: sqlserver://reader:${env:SQL_PASSWORD}@db1:1433?database=Shop
  sink:
    warehouse: ./lake
  tables:
    - dbo.*
