SELECT
  *,
  CAST(0.0 AS FLOAT64) + CAST(1.0 AS FLOAT64) * `points` AS `prediction`
FROM (
SELECT
  *,
  CASE WHEN t.`number` > 0.3 AND t.`number` <> 3.0000001192092896e-01 AND NOT (t.`number` IS NULL OR IS_NAN(t.`number`)) THEN 1 ELSE 0 END
  + CASE WHEN ((t.`gaps` <= 0.3 OR t.`gaps` = 3.0000001192092896e-01) OR t.`gaps` IS NULL OR IS_NAN(t.`gaps`)) THEN 2 ELSE 0 END
  + CASE WHEN t.`code` NOT IN (2) AND NOT (t.`code` IS NULL OR IS_NAN(t.`code`)) THEN 4 ELSE 0 END
  + CASE WHEN t.`flag` IN (TRUE) THEN 8 ELSE 0 END
  + CASE WHEN CAST(t.`my text` AS BYTES) IN (CAST('it\'s é ${x}' AS BYTES), CAST('a\\\nb ' AS BYTES)) THEN 16 ELSE 0 END
  + CASE WHEN CAST(t.`day` AS DATETIME) <= DATETIME '1954-03-25 00:00:00.000000' THEN 32 ELSE 0 END
  + CASE WHEN t.`zoned` <= TIMESTAMP '1954-03-25 00:00:00.000000+00:00' THEN 64 ELSE 0 END
  + CASE WHEN t.`at` <= TIME '09:30:00.000000' THEN 128 ELSE 0 END AS `points`
FROM `shop`.`rows` AS t
) AS scored
