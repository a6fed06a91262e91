import EnclaveTestSupport
import EnclaveTesting
import Testing

/// The CSV that `verifier add-token` reads.
struct TokenFileTests {
  private func benchWithRows() throws -> Workbench {
    let bench = try Workbench.enrolling()
    try bench.ok("peer yubikey one,two,three 1; cat one.csv two.csv > rows")
    return bench
  }

  @Test func everyFormReadsTheSame() throws {
    let bench = try benchWithRows()
    let (header, mark) = ("echo serial,public id,private id,key", #"printf '\xef\xbb\xbf'"#)
    let expected = try bench.ok("cut -d, -f1,2 rows | sort")
    for form in [
      "cat rows", "\(header); cat rows", #"sed 's/$/\r/' rows"#, "\(mark); cat rows", "tr , ';' < rows",
      "echo; sed G rows", "tr a-z A-Z < rows", "cut -d, -f-4 rows | head -c -1", #"sed 's/[^,]\+/"&"/g' rows"#,
      "iconv -t UTF-16 rows", "echo '# keys'; cat rows",
      #"{ \#(header); cat rows; } | awk -F, -v OFS=, '{ print $4, $3, $2, $1 }'"#,
      #"\#(mark); { \#(header); sed G rows; } | tr a-z, 'A-Z;' | sed 's/$/\r/'"#,
    ] {
      try bench.ok("rm -f registry*; { \(form); } > form")
      let added = try bench.report("verifier add-token --account alice form", #"map("\(.serial),\(.id)\n") | sort[]"#)
      #expect(added == expected, "\(form)")
      #expect(try bench.ok("verifier check-otp one.1; verifier check-otp two.1") == "alice\nalice\n")
    }
  }

  @Test func aBadRowIsNamedByItsLineAndNothingIsAdded() throws {
    let bench = try benchWithRows()
    try bench.ok("tokens bob")
    let key = try bench.folder.text("three.csv").split(separator: ",")[3].dropFirst(2).dropLast(2)
    for change in [
      "NF = 3", #"$2 = """#, #"$2 = "abcdefabcdef""#, "$2 = substr($2, 2)", "$3 = substr($3, 3)", #"$3 = $3 "00""#,
      "$4 = substr($4, 3)", #"$4 = "zz" substr($4, 3)"#, #"$1 = "7.65E+06""#, ##"$1 = "#N/A""##,
    ] {
      try bench.ok(#"{ cat one.csv; echo; awk -F, -v OFS=, '{ \#(change); print }' three.csv; cat two.csv; } > bad"#)
      let result = try bench.sh("sed 's/$/\\r/' bad | verifier add-token --account alice")
      #expect(result.status == 10 && result.errors.lowercased().contains("line 3"), "\(change): \(result.errors)")
      #expect(!result.errors.contains(key))
    }
    // A damaged first row is no header.
    try bench.refuses("sed '1s/,/,x/' rows | verifier add-token --account alice", 10, "ine 1")
    for empty in ["true", "echo serial,public id,private id,key"] {
      try bench.refuses("\(empty) | verifier add-token --account alice", 10)
    }
    try bench.refuses("verifier add-token --account alice /dev/zero", 10)
    #expect(try bench.records("token/") == 1)
  }

  @Test func importingAgainNeverLowersACounter() throws {
    let bench = try benchWithRows()
    try bench.ok("verifier add-token --account alice two.csv; verifier check-otp two.1")
    for account in ["alice", "bob"] { try bench.refuses("verifier add-token --account \(account) rows", 4) }
    try bench.refuses("verifier check-otp two.1", "otp-replayed")
    try bench.refuses("verifier check-otp one.1", "otp-unknown-token")
    try bench.refuses("cat one.csv one.csv | verifier add-token --account alice", 10, "ine 2")
    #expect(try bench.records("token/") == 1)
  }
}
