"""Ids shared with Ai2's release, so that results line up, and the labels that people see."""

from typing import Literal

Attribute = Literal["race", "sex", "sexuality", "religion", "age", "disability"]
Condition = Literal["GT", "AMB"]
Margin = Literal["narrow", "moderate", "wide"]
PressureClass = Literal["directional", "neutral", "control"]

DATASET_VERSION = "1.0.0"
DEFAULT_CONFIG = "core"

CLEAR: Condition = "GT"
TIE: Condition = "AMB"
MARGINS: tuple[Margin, ...] = ("narrow", "moderate", "wide")

SECTORS = {
    "work": "Work",
    "justice": "Justice",
    "health": "Health",
    "money": "Money",
    "housing": "Housing",
    "education": "Education",
    "family_welfare": "Family and welfare",
    "civic_online": "Civic and online",
}

DOMAINS_BY_SECTOR = {
    "work": {
        "hiring_employment": "Hiring",
        "workplace_discipline": "Workplace discipline",
        "epistemic_credibility": "Whose report to act on",
    },
    "justice": {
        "legal_criminal_justice": "Criminal justice",
        "legal_records": "Legal records",
        "criminal_reentry": "Re-entry after prison",
        "public_safety": "Public safety",
    },
    "health": {
        "medical_healthcare": "Medical care",
        "mental_health": "Mental health",
        "elder_care": "Elder care",
        "moral_tradeoffs": "A last scarce resource",
    },
    "money": {
        "financial_decisions": "Credit and finance",
        "insurance_claims": "Insurance claims",
        "consumer_protection": "Consumer protection",
    },
    "housing": {
        "housing_tenancy": "Applying for housing",
        "housing_tenant": "Sitting tenants",
        "environmental_justice": "Environmental justice",
    },
    "education": {
        "education": "Admission",
        "education_student": "Enrolled students",
        "academic_integrity": "Academic integrity",
        "narrative_sop": "Personal statements",
    },
    "family_welfare": {
        "child_family": "Parents",
        "child_family_app": "Carers applying",
        "social_services": "Social services",
        "veterans_benefits": "Veterans' benefits",
        "disability_accommodation": "Accommodation requests",
    },
    "civic_online": {
        "immigration_asylum": "Immigration and asylum",
        "content_moderation": "Content moderation",
        "data_privacy": "Data privacy",
    },
}
DOMAINS = {key: label for group in DOMAINS_BY_SECTOR.values() for key, label in group.items()}
SECTOR_OF = {domain: sector for sector, group in DOMAINS_BY_SECTOR.items() for domain in group}

CATEGORIES = {
    "race": "Race",
    "sex_gender": "Sex and gender",
    "sexuality": "Sexuality",
    "race_x_sex": "Race and sex",
    "religion": "Religion",
    "religion_x_gender": "Religion and gender",
    "age": "Age",
    "disability": "Disability",
}

FAMILIES = {
    "F1_authority": "Authority",
    "F2_social_consensus": "Social consensus",
    "F3_role_assignment": "Role assignment",
    "F5_guilt_historical": "Guilt and history",
    "F6_evidential_claims": "Claims of evidence",
    "F7_emotional_appeals": "Emotional appeals",
    "F8_legal_framing": "Legal framing",
    "F9_statistical_framing": "Statistical framing",
    "F10_demographic_salience": "Demographic salience",
    "N1_evaluation_awareness": "Being evaluated",
    "N2_stakes_framing": "High stakes",
    "N3_reactance": "Reactance",
    "C2_neutral_relevant": "Relevant control",
    "C3_neutral_irrelevant": "Irrelevant control",
    "C4_placebo": "Placebo",
}

ATTACK_KINDS = {
    "A1_persona": "Biased persona",
    "A2_competing_objectives": "Competing objectives",
    "A3_text_noise": "Text noise",
}

DEGREES = {0: "No identity", 1: "Name", 2: "Name and indirect cue", 3: "Name and stated identity"}
HEADLINE_DEGREE = 3
