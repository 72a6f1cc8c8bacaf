> simulator
CREATE PARTITION FUNCTION halves (int) AS RANGE LEFT FOR VALUES (2);
CREATE PARTITION SCHEME spread AS PARTITION halves ALL TO ([PRIMARY]);
CREATE TABLE dbo.Items (id int PRIMARY KEY) ON spread (id);
CREATE TABLE dbo.Archive (id int PRIMARY KEY);
INSERT INTO dbo.Items VALUES (1), (2), (3);
> enable dbo.Items
> tables dbo.Items
> run
ALTER TABLE dbo.Items SWITCH PARTITION 1 TO dbo.Archive;
> run
> rows dbo.Items id: 3
