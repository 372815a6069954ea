SELECT
  *,
  CAST(0.0 AS FLOAT) + CAST(1.0 AS FLOAT) * [points] AS [prediction]
FROM (
SELECT
  *,
  CASE WHEN t.[number] > 0.3 AND t.[number] <> 3.0000001192092896e-01 AND NOT (t.[number] IS NULL) THEN 1 ELSE 0 END
  + CASE WHEN ((t.[gaps] <= 0.3 OR t.[gaps] = 3.0000001192092896e-01) OR t.[gaps] IS NULL) THEN 2 ELSE 0 END
  + CASE WHEN t.[code] NOT IN (2) AND NOT (t.[code] IS NULL) THEN 4 ELSE 0 END
  + CASE WHEN t.[flag] IN (1) THEN 8 ELSE 0 END
  + CASE WHEN (CAST(t.[my text] AS NVARCHAR(MAX)) + N'.') COLLATE Latin1_General_100_BIN2 IN (N'it''s é ${x}' + N'.', N'a\' + N'
b ' + N'.') THEN 16 ELSE 0 END
  + CASE WHEN t.[day] <= CAST('1954-03-25T00:00:00.000000' AS DATETIME2) THEN 32 ELSE 0 END
  + CASE WHEN t.[zoned] <= CAST('1954-03-25T00:00:00.000000+00:00' AS DATETIMEOFFSET) THEN 64 ELSE 0 END
  + CASE WHEN t.[at] <= CAST('09:30:00.000000' AS TIME) THEN 128 ELSE 0 END AS [points]
FROM [shop].[rows] AS t
) AS scored
