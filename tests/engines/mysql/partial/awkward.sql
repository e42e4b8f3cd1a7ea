-- Values and objects that a copy can get wrong. Statements end at a line with only a semicolon.
SET NAMES utf8mb4, time_zone = '+02:00', sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES'
;
CREATE TABLE customers (
  id INT AUTO_INCREMENT PRIMARY KEY, name VARCHAR(20) CHECK (name <> 'ø'), sponsor INT,
  FOREIGN KEY (sponsor) REFERENCES customers (id)
) AUTO_INCREMENT = 500
;
INSERT INTO customers VALUES (0, 'Zero', NULL), (1, 'Åse', 0), (2, '𝄞', 1)
;
CREATE TABLE basket (
  id INT PRIMARY KEY, customer INT, note VARCHAR(40),
  CONSTRAINT owner FOREIGN KEY (customer) REFERENCES customers (id) ON DELETE CASCADE
)
;
INSERT INTO basket VALUES (1, 0, 'a'), (2, 1, 'b'), (3, 2, NULL), (4, NULL, '')
;
CREATE TABLE `odd.'%s`` ø` (
  `a``%` FLOAT, scaled FLOAT(9, 3), wide DOUBLE, exact DECIMAL(65, 30), big BIGINT UNSIGNED, zeros INT(5) ZEROFILL,
  bits BIT(64), flag BIT(1) DEFAULT b'1', raw VARBINARY(9) DEFAULT X'FF00', fixed BINARY(3), body LONGBLOB,
  latin VARCHAR(9) CHARSET latin1, sixteen TEXT CHARSET utf16, japanese VARCHAR(9) CHARSET sjis,
  choice ENUM('2', '1', '', 'ø'), several SET('a', 'b'),
  stamp TIMESTAMP(6) NULL, moment DATETIME(6), day DATE, span TIME(3), age YEAR,
  doc JSON, shape GEOMETRY, place POINT SRID 4326,
  sign TEXT AS (CONCAT(latin, 'ø')) STORED, twice DOUBLE AS (scaled * 2) STORED, size INT AS (LENGTH(body)) VIRTUAL, hidden INT INVISIBLE DEFAULT (7)
)
;
INSERT INTO `odd.'%s`` ø` VALUES (
  1.2345679, 123456.789, 0.1e0 + 0.2e0, '-12345678901234567890123456789012345.123456789012345678901234567890',
  18446744073709551615, 7, 18446744073709551615, 0, X'005C27FF1A0A0D22', X'31', REPEAT(X'00275C', 1000000),
  'é€', '𝄞 ', '表', '1', 'a,b', '2030-03-31 02:30:00.000001', '2030-02-31 01:02:03', '2030-00-00', '-838:59:59', 2155,
  JSON_OBJECT('price', 9.90, 'huge', 12345678901234567890.123, 'whole', CAST(5 AS DECIMAL), 'a"\\.\n𝄞', JSON_ARRAY(
    TIMESTAMP'2030-01-01 00:00:00.5', DATE'2030-01-01', TIME'-01:02:03', X'00FF', NULL, TRUE, 'it''s', JSON_OBJECT(),
    0.9999999999999999e0, 1.9876543210987654e-300, -0e0), '', JSON_ARRAY(1, 2)),
  ST_GeomFromText('LINESTRING(0.1 0.2, 1e-300 3)'), ST_GeomFromText('POINT(59.9 10.7)', 4326), DEFAULT, DEFAULT, DEFAULT
), (
  3.402823466e38, -0.001, -0e0, 0, 0, 0, 0, 1, '', '', '', '', '', '', 'invalid', '', 0, 0, 0, 0, 0,
  'null', NULL, NULL, DEFAULT, DEFAULT, DEFAULT
)
;
INSERT INTO `odd.'%s`` ø` (`a``%`, choice, doc, hidden) VALUES
  (1e-45, '', CAST(1.50 AS JSON), 1), (16777215, 'ø', JSON_ARRAY(REPEAT('𝄞''', 400000)), NULL), (NULL, NULL, NULL, 3)
;
CREATE TRIGGER greet BEFORE UPDATE ON customers FOR EACH ROW SET NEW.name = TRIM(NEW.name)
;
CREATE TRIGGER second BEFORE INSERT ON basket FOR EACH ROW SET NEW.note = CONCAT(NEW.note, '2')
;
CREATE TRIGGER zeroth BEFORE INSERT ON basket FOR EACH ROW PRECEDES second BEGIN SET NEW.note = CONCAT(NEW.note, '𝄞'); END
;
SET sql_mode = 'ANSI_QUOTES,NO_BACKSLASH_ESCAPES'
;
CREATE FUNCTION "marked"(word TEXT) RETURNS TEXT DETERMINISTIC RETURN CONCAT(word, '\')
;
SET sql_mode = DEFAULT
;
CREATE PROCEDURE tally() SELECT COUNT(*) FROM basket
;
CREATE VIEW inner_names AS SELECT marked(name) AS name FROM customers
;
CREATE VIEW all_names AS SELECT name FROM inner_names
;
CREATE EVENT nightly ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01 03:00:00' DO DELETE FROM basket WHERE note = 'old'
;
CREATE EVENT paused ON SCHEDULE EVERY 1 DAY STARTS '2037-01-01 03:00:00' DISABLE DO DO 1
;
