SELECT
  *,
  CAST(0.0 AS DOUBLE) + CAST(1.0 AS DOUBLE) * "points" AS "prediction"
FROM (
SELECT
  *,
  CASE WHEN t."number" > 0.3 AND t."number" <> 3.0000001192092896e-01 AND NOT (t."number" IS NULL OR t."number" = CAST('NaN' AS DOUBLE)) THEN 1 ELSE 0 END
  + CASE WHEN ((t."gaps" <= 0.3 OR t."gaps" = 3.0000001192092896e-01) OR t."gaps" IS NULL OR t."gaps" = CAST('NaN' AS DOUBLE)) THEN 2 ELSE 0 END
  + CASE WHEN t."code" NOT IN (2) AND NOT (t."code" IS NULL OR t."code" = CAST('NaN' AS DOUBLE)) THEN 4 ELSE 0 END
  + CASE WHEN t."flag" IN (TRUE) THEN 8 ELSE 0 END
  + CASE WHEN COLLATE(t."my text", 'utf8') IN ('it\'s é ${x}', 'a\\\nb ') THEN 16 ELSE 0 END
  + CASE WHEN t."day" <= CAST('1954-03-25 00:00:00.000000' AS TIMESTAMP_NTZ) THEN 32 ELSE 0 END
  + CASE WHEN t."zoned" <= CAST('1954-03-25 00:00:00.000000+00:00' AS TIMESTAMP_TZ) THEN 64 ELSE 0 END
  + CASE WHEN t."at" <= CAST('09:30:00.000000' AS TIME) THEN 128 ELSE 0 END AS "points"
FROM "shop"."rows" AS t
) AS scored
