# Shop into S3, with a catalog that Trino and Spark can share.
name: shop
version: v1
type: sqlberg
spec:
  source:
    address: sqlserver://reader:${env:SQL_PASSWORD}@db1:1433?database=Shop
  sink:
    warehouse: s3://lake/warehouse
    catalog:
      type: sql
      name: lake
      uri: postgres://iceberg:${env:CATALOG_PASSWORD}@pg1:5432/iceberg
    properties:
      s3.region: eu-west-1
  tables:
    - dbo.*
    - "!dbo.tmp_*"
    - name: dbo.Customers
      target: customers
      columns:
        E-Mail: {rename: email}
