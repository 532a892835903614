//! The documents that the partner takes. Subjects are codes, and every value is made up.

use std::fmt::Display;

/// A CDISC ODM-style document with one consultation record, for `/clinical-data`.
pub fn consultation(subject: &str, transaction_type: &str, record_number: impl Display) -> String {
    let subject = escape(subject);
    let transaction_type = escape(transaction_type);
    let record_number = escape(&record_number.to_string());
    format!(
        r#"<?xml version="1.0" encoding="UTF-8"?>
<ODM xmlns="http://www.cdisc.org/ns/odm/v1.3" ODMVersion="1.3.2" FileType="Transactional"
     FileOID="consultation-{subject}" CreationDateTime="2026-11-09T09:30:00Z">
  <ClinicalData StudyOID="NX-204" MetaDataVersionOID="3">
    <SubjectData SubjectKey="{subject}">
      <SiteRef LocationOID="SITE-07"/>
      <StudyEventData StudyEventOID="FOLLOW_UP">
        <FormData FormOID="CONSULTATION">
          <ItemGroupData ItemGroupOID="CONSULTATION_LOG" ItemGroupRepeatKey="{record_number}" TransactionType="{transaction_type}">
            <ItemData ItemOID="VISIT_DATE" Value="2026-11-09"/>
            <ItemData ItemOID="SYSTOLIC_BP" Value="128"/>
            <ItemData ItemOID="DIASTOLIC_BP" Value="82"/>
            <ItemData ItemOID="NOTE" Value="Dose &amp; diet unchanged; 36.8 °C"/>
          </ItemGroupData>
        </FormData>
      </StudyEventData>
    </SubjectData>
  </ClinicalData>
</ODM>
"#
    )
}

/// A glucose result in JSON, for `/lab-results`.
pub fn lab_result(number: u32, unit: &str) -> String {
    let unit = serde_json::Value::from(unit);
    let subject = 1001 + number % 8;
    let (whole, tenths) = (4 + number % 3, number * 7 % 10);
    format!(
        r#"{{"resultId":"LR-{number}","subject":"S-{subject}","test":"glucose","value":{whole}.{tenths},"unit":{unit}}}"#
    )
}

/// A request for a box of study kits in JSON, for `/shipments`.
pub fn shipment(number: u32) -> String {
    format!(r#"{{"shipmentId":"SH-{number}","site":"SITE-07","kits":12}}"#)
}

/// Makes text safe inside a double-quoted XML attribute.
pub(crate) fn escape(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('"', "&quot;")
}
