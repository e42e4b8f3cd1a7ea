"""Reading JSON values without loss.

A document's text does not say that a number is a DECIMAL or a string a DATETIME, and MySQL parses some doubles
one digit off. So on the source, a stored function turns such a document into the SQL that builds it again.
"""

from pilotage.engines.mysql.dump.sessions import Connection, ask, identifier

EXPRESSION = b"="  # Marks SQL. No JSON text begins with it.
_LITERAL = "CONCAT('_utf8mb4 X''', HEX({}), '''')"
_SURVIVES_AS_TEXT = """(
  {0} = CAST(CAST({0} AS CHAR) AS JSON)
  AND JSON_STORAGE_SIZE({0}) = JSON_STORAGE_SIZE(CAST({0} AS CHAR))
  AND CAST({0} AS BINARY) = CAST(CAST(CAST({0} AS CHAR) AS JSON) AS BINARY))"""
# A procedure, because a function cannot call itself.
_PROCEDURE = f"""
CREATE PROCEDURE spell(doc JSON, OUT built LONGTEXT) BEGIN
  DECLARE kind TEXT DEFAULT JSON_TYPE(doc);
  DECLARE names JSON DEFAULT JSON_KEYS(doc);
  DECLARE n INT DEFAULT 0;
  DECLARE name, part LONGTEXT;
  IF kind = 'DECIMAL' THEN
    SET built = IF(LOCATE('.', doc), CAST(doc AS CHAR), CONCAT('CAST(', doc, ' AS DECIMAL(65))'));
  ELSEIF kind = 'DOUBLE' THEN
    SET built = CONCAT('CAST(''', doc, ''' AS DOUBLE)');
  ELSEIF kind IN ('DATE', 'TIME', 'DATETIME', 'TIMESTAMP') THEN
    SET built = CONCAT('CAST(', QUOTE(JSON_UNQUOTE(doc)), ' AS ', ELT(FIELD(kind, 'DATE', 'TIME') + 1,
      'DATETIME(6)', 'DATE', 'TIME(6)'), ')');
  ELSEIF kind = 'BLOB' AND CAST(doc AS CHAR) LIKE '"base64:type15:%' THEN
    SET built = CONCAT('X''', HEX(FROM_BASE64(SUBSTRING(JSON_UNQUOTE(doc), 15))), '''');
  ELSEIF kind NOT IN ('OBJECT', 'ARRAY') OR {_SURVIVES_AS_TEXT.format("doc")} THEN
    SET built = CONCAT('CAST(', {_LITERAL.format("CAST(doc AS CHAR)")}, ' AS JSON)');
  ELSE
    SET built = CONCAT('JSON_', kind, '(');
    WHILE n < JSON_LENGTH(doc) DO
      SET name = JSON_EXTRACT(names, CONCAT('$[', n, ']'));
      CALL spell(JSON_EXTRACT(doc, IFNULL(CONCAT('$.', name), CONCAT('$[', n, ']'))), part);
      SET built = CONCAT(built, IF(n, ',', ''),
        IFNULL(CONCAT({_LITERAL.format("JSON_UNQUOTE(name)")}, ','), ''), part), n = n + 1;
    END WHILE;
    SET built = CONCAT(built, ')');
  END IF;
END"""
_FUNCTION = """
CREATE FUNCTION spelled(doc JSON) RETURNS LONGTEXT DETERMINISTIC BEGIN
  DECLARE built LONGTEXT;
  CALL spell(doc, built);
  RETURN CONCAT('=CAST(', built, ' AS JSON)');
END"""


def install(source: Connection, database: str) -> None:
    """Create the function, in a new database of the source."""
    ask(source, f"CREATE DATABASE {identifier(database)} COLLATE utf8mb4_0900_bin")
    source.select_db(database)
    ask(source, _PROCEDURE)
    ask(source, _FUNCTION)


def reader(column: str, database: str) -> str:
    """Return what to select for a quoted column: the value's text, or EXPRESSION and then SQL."""
    plain = f"{column} IS NULL OR {_SURVIVES_AS_TEXT.format(column)}"
    return f"IF({plain}, CAST({column} AS CHAR), {identifier(database)}.spelled({column}))"
