CREATE TABLE journeys (
    journey_id VARCHAR(20) PRIMARY KEY,
    kind VARCHAR(10) NOT NULL,
    origin VARCHAR(50) NOT NULL,
    destination VARCHAR(50) NOT NULL,
    day DATE NOT NULL,
    departs VARCHAR(5) NOT NULL,
    price DECIMAL(8, 2) NOT NULL,
    seats INTEGER NOT NULL
);
CREATE TABLE hotels (name VARCHAR(50), city VARCHAR(50), price DECIMAL(8, 2), rating DECIMAL(2, 1));
CREATE TABLE bookings (
    booking_id VARCHAR(64) PRIMARY KEY,
    journey_id VARCHAR(20) NOT NULL REFERENCES journeys (journey_id),
    traveller VARCHAR(100) NOT NULL,
    asked_by VARCHAR(20) NOT NULL,
    approved_by VARCHAR(200) NOT NULL
);

INSERT INTO journeys VALUES
    ('G1-0301', 'train', 'Beijing', 'Shanghai', '2027-03-01', '07:00', 662, 1),
    ('MU5100-0301', 'flight', 'Beijing', 'Shanghai', '2027-03-01', '08:30', 1240, 9),
    ('G2-0303', 'train', 'Shanghai', 'Beijing', '2027-03-03', '18:00', 662, 40);
INSERT INTO hotels VALUES ('Riverside Inn', 'Shanghai', 520, 4.5), ('Bund Palace', 'Shanghai', 2100, 4.9);
